"""What runs inside a warm container, under Debian's Python. No `eval_script` carries it."""
