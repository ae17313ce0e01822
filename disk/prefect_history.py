"""Prefect's history of runs, a day at a time, for the disk budget.

Prefect's own clean-up goes by age alone, and only in a server that runs schedules.
"""

import sqlite3
from collections import Counter
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from bugquarry.last_used import Evictable

_TABLES = ("log", "events", "event_resources", "artifact", "task_run", "flow_run")
_MAY_STILL_RUN = timedelta(days=5)
"""Counted from a day's start. The runs of a daily schedule are made three days ahead."""


def history_by_day(home: Path) -> list[Evictable]:
    """Return each day of each of the home's Prefect databases, with its size."""
    days: list[Evictable] = []
    for file in home.glob("prefect/*/prefect.db"):
        with suppress(sqlite3.Error):
            days += _days_in(file)
    return days


def homes_in_history(home: Path) -> set[Path]:
    """Return the paths that the home had when its flows ran."""
    query = "SELECT DISTINCT json_extract(parameters, '$.settings.home') FROM flow_run"
    places: set[Path] = set()
    for file in home.glob("prefect/*/prefect.db"):
        with suppress(sqlite3.Error), closing(sqlite3.connect(file)) as database:
            places.update(Path(place) for (place,) in database.execute(query) if place)
    return {place for place in places if place.is_absolute()}


def _days_in(file: Path) -> list[Evictable]:
    """Return one database's days. Its size is shared out among them by their numbers of rows."""
    with closing(sqlite3.connect(file)) as database:
        pages_in_use = _pragma(database, "page_count") - _pragma(database, "freelist_count")
        bytes_in_use = pages_in_use * _pragma(database, "page_size")
        counts: Counter[str] = Counter()
        for table in _TABLES:
            query = f"SELECT date(created), count(*) FROM {table} GROUP BY 1"
            counts.update(dict(database.execute(query).fetchall()))
    days = []
    for day, count in counts.items():
        start = datetime.fromisoformat(day).replace(tzinfo=UTC)
        size = bytes_in_use * count // counts.total()
        name = f"{file.parent.name} history of {day}"
        days.append(Evictable(name, size, start.timestamp(), partial(_delete_day, file, start)))
    return days


def _pragma(database: sqlite3.Connection, name: str) -> int:
    return int(database.execute(f"PRAGMA {name}").fetchone()[0])


def _delete_day(file: Path, day: datetime) -> bool:
    """Delete what was created on a day, unless it may still run, and return whether it is gone."""
    if datetime.now(UTC) - day <= _MAY_STILL_RUN:
        return False
    try:
        with closing(sqlite3.connect(file, timeout=30)) as database:
            database.execute("PRAGMA foreign_keys = ON")
            for table in _TABLES:
                statement = f"DELETE FROM {table} WHERE date(created) = ?"
                database.execute(statement, [f"{day:%Y-%m-%d}"])
                database.commit()
    except sqlite3.Error:
        return False
    return True
