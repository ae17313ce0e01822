"""Running flows: Prefect's server, the task runner, and the machines that do the work."""
