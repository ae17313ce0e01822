"""Reading grades back."""

from pathlib import Path

from bugquarry.records import Grade
from warehouse.database import open_warehouse, rows


def reusable(home: Path, digests: list[str]) -> dict[str, Grade]:
    """The latest verdict on each of these, from whichever run."""
    query = (
        "FROM grades WHERE status <> 'error' AND digest IN (SELECT unnest(?::VARCHAR[]))"
        " ORDER BY graded_at, judged_by NULLS FIRST"
    )
    with open_warehouse(home) as database:
        return {row["digest"]: Grade(**row) for row in rows(database, query, digests)}


def on_tasks(home: Path, ids: list[str]) -> list[Grade]:
    """Every run's grades on these tasks, without their long texts."""
    query = (
        "SELECT * REPLACE ('' AS patch, '' AS log) FROM grades"
        " WHERE instance_id IN (SELECT unnest(?::VARCHAR[])) ORDER BY model, run, instance_id"
    )
    with open_warehouse(home) as database:
        return [Grade(**row) for row in rows(database, query, ids)]
