"""What runs inside a warm container, with nothing but the standard library and pytest."""
