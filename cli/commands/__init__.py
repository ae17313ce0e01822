"""One module for each command, or group of commands.

A command imports the pipeline inside its function, so that `--help` and the other commands need
not load it. A flow is imported inside `running_flows`, which configures Prefect first.
"""
