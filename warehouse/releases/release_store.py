"""Publishing releases. Each is built in a staging folder, and then renamed into place."""

import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import duckdb

from bugquarry.records import Record
from warehouse.database import Database, open_warehouse
from warehouse.releases import history, lineage
from warehouse.releases.differences import differences, withdrawal_reasons
from warehouse.releases.files import (
    Manifest,
    is_intact,
    next_version,
    read_manifest,
    release_name,
    versions,
)
from warehouse.splits import SplitCounts
from warehouse.upgrading import Upgrade, upgrade_tasks

_LOW_MEMORY = "SET threads = 1; SET memory_limit = '400MB'"
"""Without a limit, DuckDB would keep every block that it reads."""


class Release(Record):
    """A release in the home. `new` says whether the call that returned it has just made it."""

    path: Path
    version: str
    mark: str | None = None
    tasks: int
    new: bool = False
    splits: SplitCounts | None = None
    """None for a release of version 0.1.0."""

    @classmethod
    def of(cls, folder: Path, manifest: Manifest) -> Self:
        facts = manifest.model_dump(include={"version", "mark", "tasks", "splits"})
        return cls(path=folder, **facts)

    @property
    def name(self) -> str:
        return release_name(self.version, self.mark)


def latest(home: Path) -> Release | None:
    """Return the newest release that has a manifest."""
    for folder in reversed(versions(home)):
        manifest = read_manifest(folder)
        if manifest:
            return Release.of(folder, manifest)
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
        return _publish(home, keep, upgrade, _LOW_MEMORY)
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
        last_version = lineage.last_version(database, home)
        newest_is_lost = previous is not None and previous.name != last_version
        if changes or newest_is_lost:
            release: Release | None = _write_release(database, home, previous, changes)
        else:
            release = latest(home)
        if release:
            _link_latest_to(release.path)
            if keep:
                for old in versions(home)[:-keep]:
                    shutil.rmtree(old.rename(old.with_name(".old")))
    return release


def _write_release(
    database: Database, home: Path, previous: Path | None, changes: dict[str, list[str]]
) -> Release:
    from warehouse.releases.folders import write_folder  # It is slow to load, for `status`.

    withdrawn = changes.get("withdrawn", [])
    reasons = withdrawal_reasons(database, withdrawn)
    unexplained = sorted(set(withdrawn) - reasons.keys())
    if previous and unexplained:
        raise lineage.stale_warehouse_error(home, previous.name, unexplained)
    staging = home / "releases/.building"
    for leftover in (staging, staging.with_name(".old")):
        shutil.rmtree(leftover, ignore_errors=True)
    staging.mkdir(parents=True)
    now = datetime.now(UTC)
    manifest = Manifest(
        version=next_version(lineage.last_version(database, home), now),
        mark=history.new_mark(),
        follows=history.release_names(home),
        created_at=now,
        previous=previous.name if previous else None,
        tasks=0,
        added=changes.get("added", []),
        changed=changes.get("changed", []),
        withdrawn=withdrawn,
        reasons=reasons,
    )
    manifest = write_folder(database, staging, manifest)
    # The record comes first. A kill in between skips a version, and never repeats one.
    lineage.record_version(database, home, manifest.version)
    folder = staging.rename(staging.with_name(manifest.version))
    history.record(home, manifest)
    return Release.of(folder, manifest).but(new=True)


def _link_latest_to(folder: Path) -> None:
    link = folder.with_name("latest")
    staging = folder.with_name(".latest")
    if link.resolve() != folder.resolve():
        staging.unlink(missing_ok=True)
        staging.symlink_to(folder.name)
        if link.is_dir() and not link.is_symlink():  # A copy of the home followed the link.
            shutil.rmtree(link)
        staging.replace(link)
