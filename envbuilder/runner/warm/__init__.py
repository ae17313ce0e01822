"""Warm runs: tests forked from a process that has already imported their dependencies."""
