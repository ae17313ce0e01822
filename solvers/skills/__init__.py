"""Learning general instructions from failed attempts."""
