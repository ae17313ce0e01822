"""Questions for a model. Each has a prompt, a typed verdict, and a rule to use without a model.

The name and docstring of a verdict's class go into its JSON schema, and so into the prompt and the
key of the reply cache.
"""
