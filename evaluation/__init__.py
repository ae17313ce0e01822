"""Grading patches, scoring agents, and reporting on the benchmark."""
