"""What winbench asks of the warehouse."""

from pathlib import Path

from warehouse.database import open_warehouse, rows


def has_samples(home: Path, run: str) -> bool:
    with open_warehouse(home) as database:
        return bool(rows(database, "SELECT run FROM winbench_samples WHERE run = ? LIMIT 1", run))
