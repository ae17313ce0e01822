"""Grading patches, and telling how agents and the benchmark are doing."""
