"""Splitting a fix from its tests, and proving that they fail before it and pass after."""
