"""GH Archive, GitHub, git history and lists in, candidates out."""
