"""Reading what a project's CI does."""
