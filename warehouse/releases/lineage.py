"""Which releases the warehouse has published, and whether it has fallen behind them.

A warehouse that was lost, or restored from an old copy, would undo releases if it published.
"""

from datetime import UTC, datetime
from pathlib import Path

from bugquarry.errors import BugquarryError
from bugquarry.text import counted
from warehouse import spool
from warehouse.database import Database, load_waiting
from warehouse.releases.differences import may_have_published, unexplained_differences
from warehouse.releases.files import (
    DATA_FILE,
    UNREADABLE,
    VERSION,
    is_intact,
    read_manifest,
    read_release,
    version_order,
    versions,
)


class StaleWarehouse(BugquarryError):
    """The warehouse lacks something that a release has."""


def recorded_versions(database: Database) -> set[str]:
    """Return the releases that the warehouse has published, or is known to be as new as."""
    return {version for (version,) in database.execute("FROM store.releases").fetchall()}


def record_version(database: Database, home: Path, version: str) -> None:
    """Record that the warehouse is as new as this release."""
    spool.put(home, releases=[version])
    load_waiting(database, home)


def last_version(database: Database, home: Path) -> str | None:
    """Return the highest version that was ever used, even if its folder has been deleted."""
    used = recorded_versions(database) | {folder.name for folder in versions(home)}
    used.add((home / "releases/latest").resolve().name)
    return max(filter(VERSION.fullmatch, used), key=version_order, default=None)


def register_release(database: Database, folder: Path | None) -> None:
    """Make a release's rows the table `released`. With no release, that is empty."""
    current = database.sql("FROM tasks LIMIT 0")
    released = read_release(database, folder) if folder else current
    database.register("released", released.project(*current.columns))


def check_not_behind(database: Database, home: Path) -> None:
    """Raise `StaleWarehouse` unless the warehouse is as new as the home's newest release.

    Earlier versions kept no record of their releases. So a release that is not on record is
    compared with the warehouse, and put on record if it holds nothing that would be lost.
    """
    folders = versions(home)
    recorded = recorded_versions(database)
    for folder in reversed(folders):
        if folder.name in recorded:
            break
        lost = _tasks_that_would_be_lost(database, folder)
        if lost is None:
            _check_against_manifest(database, folder)
        elif lost:
            raise stale_warehouse_error(home, folder.name, lost)
        else:
            break
    if folders and folders[-1].name not in recorded:
        record_version(database, home, folders[-1].name)


def stale_warehouse_error(home: Path, version: str, lost: list[str]) -> StaleWarehouse:
    """Return the error for a warehouse that would lose these tasks of a release by publishing."""
    return StaleWarehouse(
        f"Nothing is published, as the warehouse in {home} is lost or older than release "
        f"{version}: they differ with no recorded reason in {counted(len(lost), 'task')}, such as "
        f"{lost[0]}. Put the right warehouse.duckdb back, or run `bugquarry restore`."
    )


def _tasks_that_would_be_lost(database: Database, folder: Path) -> list[str] | None:
    """Return the tasks that publishing would undo, or None where the release cannot be read."""
    manifest = read_manifest(folder)
    if manifest:
        if not is_intact(folder):
            return None
        register_release(database, folder)
        return unexplained_differences(database, manifest.created_at)
    try:
        register_release(database, folder)
        written_at = datetime.fromtimestamp((folder / DATA_FILE).stat().st_mtime, UTC)
        return unexplained_differences(database, written_at)
    except UNREADABLE:
        return None


def _check_against_manifest(database: Database, folder: Path) -> None:
    """Raise unless this warehouse can have made the damaged release, and so may replace it."""
    manifest = read_manifest(folder)
    if not manifest:
        return
    query = "SELECT count(*) FROM store.candidates WHERE outcome = 'verified' OR stored_at > ?"
    ((accounted_for,),) = database.execute(query, [manifest.created_at]).fetchall()
    if accounted_for < manifest.tasks or not may_have_published(database, manifest.created_at):
        raise StaleWarehouse(
            f"Nothing is published, as {folder} is damaged and the warehouse is lost or older "
            "than it. Put the right warehouse.duckdb back, or name a sound copy of the release in "
            "`bugquarry restore --release`. To give up its tasks, delete the folder."
        )
