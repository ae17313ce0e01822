"""The stages. Each takes an `Attempt` and returns one, and touches no file of the home."""
