"""Calling a model. Every call is validated, cached, recorded and held to the spending caps."""
