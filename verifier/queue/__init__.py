"""Which candidates wait to be built, and storing what becomes of them."""
