"""The logs of candidates and grades, a day at a time, for the disk budget."""

from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path

from bugquarry.last_used import Evictable
from warehouse.database import FILE_NAME, WarehouseInUse, open_for_writing

_BY_DAY = """
    SELECT max(written_at) AS until, sum(size)::BIGINT AS size FROM (
        SELECT stored_at AS written_at, strlen(text) AS size
        FROM store.logs JOIN store.candidates USING (instance_id)
        UNION ALL SELECT graded_at, strlen(log) FROM store.grades WHERE log <> ''
    ) GROUP BY written_at::DATE
"""


def logs_by_day(home: Path) -> list[Evictable]:
    """Return each day's logs as one item that the disk budget may evict."""
    if not (home / FILE_NAME).exists():
        return []
    try:
        with open_for_writing(home) as database:
            days = database.execute(_BY_DAY).fetchall()
    except WarehouseInUse:
        return []
    return [
        Evictable(f"logs of {end:%Y-%m-%d}", size, end.timestamp(), partial(_delete, home, end))
        for end, size in days
    ]


def _delete(home: Path, until: datetime) -> bool:
    """Delete the logs written up to a time, and return whether the warehouse was free for that.

    Outcomes, reasons and stage times stay. The file does not shrink, but its space is used again.
    """
    with suppress(WarehouseInUse), open_for_writing(home) as database:
        database.execute(
            "DELETE FROM store.logs WHERE instance_id IN"
            " (SELECT instance_id FROM store.candidates WHERE stored_at <= ?)",
            [until],
        )
        database.execute("UPDATE store.grades SET log = '' WHERE graded_at <= ?", [until])
        return True
    return False
