"""Finding or writing the tests that fail before a fix and pass after it, and rating them."""
