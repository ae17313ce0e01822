"""Programs that run in a container, on the base image's Python and its standard library."""
