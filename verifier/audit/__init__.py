"""Measuring a verified task's fairness and strength, and making its row."""
