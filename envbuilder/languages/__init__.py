"""All that knows a programming language, one folder for each."""
