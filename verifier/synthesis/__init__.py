"""Writing a test for a fix that ships none."""
