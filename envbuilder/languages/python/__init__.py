"""Python projects: their manifests, their dependencies of the day, and pytest."""
