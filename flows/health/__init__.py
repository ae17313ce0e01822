"""Telling people and their tools how the home is doing, while the schedules run."""
