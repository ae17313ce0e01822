"""Running tests on both sides of a fix, and classifying them."""
