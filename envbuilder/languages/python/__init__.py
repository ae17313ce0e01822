"""Support for Python projects: reading their manifests, installing them, and running pytest."""
