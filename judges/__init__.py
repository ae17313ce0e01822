"""Questions put to a model, each with its prompt, its typed verdict and a rule that stands in."""
