"""Releases: immutable folders of Parquet."""
