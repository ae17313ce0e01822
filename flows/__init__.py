"""Prefect flows: order, retries and concurrency."""
