"""Keeping a home within its disk budget."""
