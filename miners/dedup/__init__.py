"""One fix is one task, by whichever fork or backport it came."""
