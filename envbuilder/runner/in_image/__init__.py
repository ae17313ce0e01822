"""Programs that run inside images. They use the standard library alone."""
