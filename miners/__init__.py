"""Git history and listed fixes in, candidates out."""
