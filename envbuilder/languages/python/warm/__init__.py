"""Python's part of a warm run."""
