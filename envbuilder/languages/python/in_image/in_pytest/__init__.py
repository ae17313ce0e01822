"""What runs in pytest's process, under the project's own Python. That may be as old as 3.6."""
