"""Reading a change as a fix with tests, and rejecting by rule what can make no task."""
