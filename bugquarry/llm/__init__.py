"""The one way to call a model: validated, cached, recorded and capped."""
