"""What runs inside an installer, under Debian's Python."""
