"""Getting a repository's commits onto this machine."""
