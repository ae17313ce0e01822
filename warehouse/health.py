"""What needs a person: the alarms on record, and what the home's own state shows."""

import shutil
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from bugquarry import alarms
from bugquarry.alarms import Problem
from bugquarry.errors import BugquarryError, explained
from bugquarry.files import atomic_write
from bugquarry.home import work_in
from bugquarry.llm.ledger import Ledger
from bugquarry.settings import Settings
from bugquarry.text import counted, shorten
from warehouse.database import Database, open_warehouse, rows
from warehouse.discovery import RENAMED
from warehouse.splits import IS_WITHHELD

FAILED_RUN = "failed_run"
MIN_FREE_GB = 2
STALLED_AFTER = timedelta(hours=3)
_STALLED_INGEST = "stalled_ingest"
_LAST_INGEST = "last-ingest"
_UNBUILDABLE = f"""
    SELECT instance_id, min(day)::TIMESTAMPTZ AS since, any_value(rechecks.reason) AS reason
    FROM store.failed_builds JOIN tasks USING (instance_id) JOIN rechecks USING (instance_id)
    WHERE NOT {IS_WITHHELD} GROUP BY 1 ORDER BY 1
"""
_LOST_REPOS = """
    SELECT repo, reason FROM store.repos
    WHERE wanted AND status = 'refused' AND NOT starts_with(reason, ?) ORDER BY 1
"""
_CAPPED = """
    SELECT count(*) FROM store.candidates
    WHERE outcome = 'pending' AND contains(reason, 'candidate_cap')
"""


def problems(settings: Settings) -> list[Problem]:
    """Return all that needs a person now."""
    return [*problems_in_files(settings), *problems_in_warehouse(settings.home)]


def problems_in_files(settings: Settings) -> list[Problem]:
    """Return the problems that are quick to find, as they need no warehouse."""
    home = settings.home
    if not home.is_dir():
        return []
    recorded = alarms.alarms(home)
    is_explained = any(
        each.kind == alarms.REFUSED_TOKEN or each.subject == "ingest" for each in recorded
    )
    stalled = _stalled_ingest(home, is_explained=is_explained)
    return [*recorded, *stalled, *_spent_cap(settings), *_full_disk(home)]


def problems_in_warehouse(home: Path) -> list[Problem]:
    try:
        with open_warehouse(home) as database:
            return [*_unbuildable_tasks(database), *_lost_repos(database), *_capped(database)]
    except (BugquarryError, OSError) as error:
        return [Problem(kind="unusable_warehouse", message=explained(error))]


def note_ingest(home: Path) -> None:
    """Record that a scheduled ingest has just done all its work."""
    atomic_write(home / alarms.FOLDER / _LAST_INGEST, "")


def last_ingest(home: Path) -> datetime | None:
    try:
        return datetime.fromtimestamp((home / alarms.FOLDER / _LAST_INGEST).stat().st_mtime, UTC)
    except FileNotFoundError:
        return None


def _stalled_ingest(home: Path, *, is_explained: bool) -> Iterator[Problem]:
    """A `serve` that someone has stopped is no problem. One that was killed is."""
    serve = next((each for each in work_in(home) if each.work == "serve"), None)
    if not serve:
        return
    if not serve.is_alive:
        message = "`serve` was killed or has crashed, so nothing is mined. Start it again."
        yield Problem(kind=_STALLED_INGEST, message=message)
        return
    since = max(serve.since, last_ingest(home) or serve.since)
    if datetime.now(UTC) - since > STALLED_AFTER and not is_explained:
        message = (
            f"No ingest has done all its work since {since:%Y-%m-%d %H:%M} UTC. "
            "See why in its last runs in the UI, and check that its schedule is on."
        )
        yield Problem(kind=_STALLED_INGEST, message=message, since=since)


def _spent_cap(settings: Settings) -> Iterator[Problem]:
    try:
        Ledger(settings).check()
    except BugquarryError as error:
        yield Problem(kind="spent_cap", subject="daily_cap", message=str(error))


def _full_disk(home: Path) -> Iterator[Problem]:
    free = shutil.disk_usage(home).free / 1e9
    if free < MIN_FREE_GB:
        message = (
            f"The disk of {home} has only {free:.1f} GB free. "
            "Free some, as with `bugquarry images gc`, or lower disk_gb."
        )
        yield Problem(kind="full_disk", message=message)


def _unbuildable_tasks(database: Database) -> Iterator[Problem]:
    for row in rows(database, _UNBUILDABLE):
        name = row["instance_id"]
        message = (
            f"The released task {name} cannot be built: {shorten(row['reason'], 400).rstrip('.')}. "
            "Mend it and run `bugquarry recheck`, or exclude it with `bugquarry review`."
        )
        yield Problem(kind="unbuildable_task", subject=name, message=message, since=row["since"])


def _lost_repos(database: Database) -> Iterator[Problem]:
    for row in rows(database, _LOST_REPOS, RENAMED):
        message = (
            f"{row['repo']} cannot be swept: {row['reason'].rstrip('.')}. "
            "Check its name and the token's access, or `bugquarry untrack` it."
        )
        yield Problem(kind="lost_repository", subject=row["repo"], message=message)


def _capped(database: Database) -> Iterator[Problem]:
    ((count,),) = database.execute(_CAPPED).fetchall()
    if count:
        message = f"candidate_cap holds up {counted(count, 'candidate')}. Raise it to go on."
        yield Problem(kind="spent_cap", subject="candidate_cap", message=message)
