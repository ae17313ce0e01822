"""Fixes that were undone later."""
