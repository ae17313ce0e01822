"""Releases: immutable folders of Parquet, built aside and renamed into place."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

import duckdb

from bugquarry.files import atomic_write
from bugquarry.records import Record
from warehouse.database import Database, open_warehouse, rows
from warehouse.releases import lineage
from warehouse.releases.differences import differences, withdrawal_reasons
from warehouse.releases.files import (
    DATA_FILE,
    MANIFEST_FILE,
    VERSION,
    Manifest,
    is_intact,
    open_release,
    read_manifest,
    sha256,
    version_order,
    versions,
)
from warehouse.upgrading import Upgrade, upgrade_tasks

__all__ = [
    "DATA_FILE",
    "MANIFEST_FILE",
    "VERSION",
    "Manifest",
    "Release",
    "check_not_behind",
    "latest",
    "open_release",
    "publish",
    "read_manifest",
    "sha256",
    "versions",
]

_FRUGAL = "SET threads = 1; SET memory_limit = '400MB'"
"""DuckDB would keep every block that it reads."""


class Release(Record):
    path: Path
    version: str
    tasks: int
    new: bool = False


def latest(home: Path) -> Release | None:
    for folder in reversed(versions(home)):
        if manifest := read_manifest(folder):
            return Release(path=folder, version=manifest.version, tasks=manifest.tasks)
    return None


def check_not_behind(home: Path) -> None:
    """Raise an error if the warehouse is lost, or older than the newest release."""
    with open_warehouse(home) as database:
        lineage.check_not_behind(database, home)


def publish(home: Path, keep: int | None = None, upgrade: Upgrade | None = None) -> Release | None:
    """Return the release that holds today's tasks, which is new only if a row has changed.

    Stored tasks get the `upgrade` first. Only the newest `keep` releases stay.
    """
    try:
        return _publish(home, keep, upgrade, _FRUGAL)
    except (duckdb.OutOfMemoryException, MemoryError, OSError) as error:
        if "memory" not in f"{type(error)} {error}".lower():
            raise
        return _publish(home, keep, upgrade, "SET threads = 1")  # Some run of rows is very large.


def _publish(home: Path, keep: int | None, upgrade: Upgrade | None, options: str) -> Release | None:
    with open_warehouse(home) as database:
        database.execute(options)
        lineage.check_not_behind(database, home)
        if upgrade:
            upgrade_tasks(database, upgrade)
        previous = next(filter(is_intact, reversed(versions(home))), None)
        lineage.register_release(database, previous)
        changes = differences(database)
        newest_is_lost = previous and previous.name != lineage.last_version(database, home)
        if changes or newest_is_lost:
            release: Release | None = _write(database, home, previous, changes)
        else:
            release = latest(home)
        if release:
            _point_at(release.path)
            for old in versions(home)[:-keep] if keep else []:
                shutil.rmtree(old.rename(old.with_name(".old")))
    return release


def _write(
    database: Database, home: Path, previous: Path | None, changes: dict[str, list[str]]
) -> Release:
    from bugquarry.templates import render  # `status` has no time for these.
    from warehouse.releases.parquet import write_tasks

    withdrawn = changes.get("withdrawn", [])
    reasons = withdrawal_reasons(database, withdrawn)
    if previous and len(reasons) < len(withdrawn):
        raise lineage.behind(home, previous.name, sorted(set(withdrawn) - reasons.keys()))
    aside = home / "releases/.building"
    for leftover in (aside, aside.with_name(".old")):
        shutil.rmtree(leftover, ignore_errors=True)
    aside.mkdir(parents=True)
    write_tasks(database, aside / DATA_FILE)
    repos = rows(
        database,
        "SELECT repo, count(*) AS tasks, max(license) AS license FROM tasks GROUP BY 1 ORDER BY 1",
    )
    (unpublished,) = rows(
        database,
        "SELECT count(*) AS n FROM tasks WHERE image NOT IN (SELECT image FROM store.published)",
    )
    now = datetime.now(UTC)
    manifest = Manifest.model_validate(
        {
            "version": _next_version(lineage.last_version(database, home), now),
            "created_at": now,
            "previous": previous and previous.name,
            "tasks": sum(repo["tasks"] for repo in repos),
            "reasons": reasons,
            **changes,
        }
    )
    card = render(
        "warehouse.releases", "card.md.j2", it=manifest, repos=repos, local=unpublished["n"]
    )
    atomic_write(aside / "README.md", card)
    manifest = manifest.but(sha256={file.name: sha256(file) for file in sorted(aside.iterdir())})
    atomic_write(aside / MANIFEST_FILE, manifest.model_dump_json(indent=2) + "\n")
    # The record comes first. A kill in between skips a version, and never repeats one.
    lineage.record_version(database, home, manifest.version)
    folder = aside.rename(aside.with_name(manifest.version))
    return Release(path=folder, version=manifest.version, tasks=manifest.tasks, new=True)


def _next_version(last: str | None, now: datetime) -> str:
    first_of_today = (f"{now:%Y-%m-%d}", 0)
    day, serial = max(first_of_today, version_order(last)) if last else first_of_today
    return f"{day}.{serial + 1}"


def _point_at(folder: Path) -> None:
    link = folder.with_name("latest")
    aside = folder.with_name(".latest")
    if link.resolve() != folder.resolve():
        aside.unlink(missing_ok=True)
        aside.symlink_to(folder.name)
        if link.is_dir() and not link.is_symlink():  # A copy of the home followed the link.
            shutil.rmtree(link)
        aside.replace(link)
