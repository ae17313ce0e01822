"""The queries for winbench's samples."""

from pathlib import Path

from warehouse.database import open_warehouse, rows


def has_samples(home: Path, run: str) -> bool:
    """Return whether any sample of this run is stored."""
    with open_warehouse(home) as database:
        return bool(rows(database, "SELECT run FROM winbench_samples WHERE run = ? LIMIT 1", run))
