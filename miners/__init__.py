"""Finding candidates: in GH Archive, on GitHub, in git history and in users' lists."""
