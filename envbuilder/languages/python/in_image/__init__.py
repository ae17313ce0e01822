"""Programs that run inside Python images. Keep them valid on Python 3.8."""
