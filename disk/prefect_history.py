"""Prefect's history of runs, a day at a time, for the disk budget.

Its own clean-up goes by age alone, and only in a server that runs schedules.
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
"""From a day's start. A daily schedule's runs are made three days ahead."""


def history_by_day(home: Path) -> list[Evictable]:
    days: list[Evictable] = []
    for file in home.glob("prefect/*/prefect.db"):
        with suppress(sqlite3.Error):
            days += _days_in(file)
    return days


def homes_in_history(home: Path) -> set[Path]:
    """Return the paths at which the home lay when its flows ran."""
    query = "SELECT DISTINCT json_extract(parameters, '$.settings.home') FROM flow_run"
    places: set[Path] = set()
    for file in home.glob("prefect/*/prefect.db"):
        with suppress(sqlite3.Error), closing(sqlite3.connect(file)) as database:
            places.update(Path(place) for (place,) in database.execute(query) if place)
    return {place for place in places if place.is_absolute()}


def _days_in(file: Path) -> list[Evictable]:
    """The pages in use are shared out among the days by their rows."""
    with closing(sqlite3.connect(file)) as database:
        pages, free, page_size = (
            database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
        counts: Counter[str] = Counter()
        for table in _TABLES:
            query = f"SELECT date(created), count(*) FROM {table} GROUP BY 1"
            counts.update(dict(database.execute(query).fetchall()))
    found = []
    for day, count in counts.items():
        start = datetime.fromisoformat(day).replace(tzinfo=UTC)
        size = (pages - free) * page_size * count // counts.total()
        name = f"{file.parent.name} history of {day}"
        found.append(Evictable(name, size, start.timestamp(), partial(_forget, file, start)))
    return found


def _forget(file: Path, day: datetime) -> bool:
    if datetime.now(UTC) - day > _MAY_STILL_RUN:
        with suppress(sqlite3.Error), closing(sqlite3.connect(file, timeout=30)) as database:
            database.execute("PRAGMA foreign_keys = ON")
            for table in _TABLES:
                gone = f"DELETE FROM {table} WHERE date(created) = ?"
                database.execute(gone, [f"{day:%Y-%m-%d}"])
                database.commit()
            return True
    return False
