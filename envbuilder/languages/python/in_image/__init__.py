"""The code that runs inside Python images. It must stay valid on Python 3.8."""
