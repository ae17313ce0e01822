"""Restoring a lost or outdated warehouse from a release."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from bugquarry.records import Candidate, Outcome, Published, Record, Result, Review, Task
from warehouse import spool
from warehouse.database import Database, load_waiting, open_warehouse, rows
from warehouse.dataset import Dataset
from warehouse.releases import history, lineage
from warehouse.releases.files import (
    SPLIT_FILES,
    VERSION,
    Manifest,
    is_intact,
    read_manifest,
    version_order,
    versions,
)

_BATCH_SIZE = 500


class Restoration(Record):
    """What `restore` has changed in the warehouse."""

    restored: list[str] = []
    """The tasks that the warehouse lacked, or had in another form."""
    withdrawn: list[str] = []
    """The tasks that a release has withdrawn, and that the warehouse had not."""


def restore(home: Path, release: Path, local_name: Callable[[Task], str]) -> Restoration:
    """Put a release's tasks into the warehouse. `local_name` gives the tag of a task's image.

    The release replaces what an older warehouse says. A warehouse that is as new as the release
    only gains the tasks that it has no outcome for. So does any, from another home's release.
    """
    if release.name in SPLIT_FILES and read_manifest(release.parent):
        release = release.parent  # The manifest speaks of all the splits.
    dataset = Dataset(home, release)
    ids = dataset.ids()
    manifest = read_manifest(release if release.is_dir() else release.parent)
    if manifest and not VERSION.fullmatch(manifest.version):
        manifest = None
    if manifest and history.is_foreign(home, manifest):
        manifest = None  # Its version says nothing of this warehouse's age.
    with open_warehouse(home) as database:
        withdrawals = _withdrawals(home, manifest, ids)
        if manifest and _is_older(database, home, manifest):
            settled = _withdrawn_since(database, manifest.created_at)
            withdrawals = _dropped_by_removed_releases(database, home, manifest, ids) | withdrawals
        else:
            settled = _with_an_outcome(database)
        due = [name for name in ids if name not in settled and name not in withdrawals]
        restored = []
        for start in range(0, len(due), _BATCH_SIZE):
            tasks = list(dataset.tasks(due[start : start + _BATCH_SIZE]))
            restored += _restore_tasks(database, home, tasks, local_name)
        unsettled = {name: reason for name, reason in withdrawals.items() if name not in settled}
        withdrawn = _withdraw(database, home, unsettled, dataset)
        if manifest:
            lineage.record_version(database, home, manifest.version)
        if manifest and history.is_own(home, manifest):
            history.record(home, manifest)
    return Restoration(restored=restored, withdrawn=withdrawn)


def _is_older(database: Database, home: Path, manifest: Manifest) -> bool:
    """Return whether the warehouse is older than the release."""
    with suppress(lineage.StaleWarehouse):  # If it is not, this puts the newest release on record.
        lineage.check_not_behind(database, home)
    released = version_order(manifest.version)
    return all(version_order(each) < released for each in lineage.recorded_versions(database))


def _withdrawn_since(database: Database, moment: datetime) -> set[str]:
    query = "SELECT instance_id FROM store.rechecks WHERE withdrawn AND checked_at > ?"
    return {name for (name,) in database.execute(query, [moment]).fetchall()}


def _with_an_outcome(database: Database) -> set[str]:
    query = (
        "SELECT instance_id FROM store.tasks UNION SELECT instance_id FROM store.candidates"
        " WHERE outcome NOT IN ('verified', 'pending', 'error')"
    )
    return {name for (name,) in database.execute(query).fetchall()}


def _withdrawals(home: Path, manifest: Manifest | None, ids: list[str]) -> dict[str, str]:
    """Return the reason for each withdrawal that the manifests record and have not undone."""
    manifests = filter(None, [manifest, *map(read_manifest, versions(home))])
    reasons: dict[str, str] = {}
    for each in sorted(manifests, key=lambda each: version_order(each.version)):
        present = ids if each == manifest else each.added
        for name in [*present, *each.withheld]:
            reasons.pop(name, None)
        for name in set(each.withdrawn) - set(each.withheld):
            reasons[name] = each.reasons.get(name) or f"release {each.version} withdrew it"
    return reasons


def _dropped_by_removed_releases(
    database: Database, home: Path, manifest: Manifest, ids: list[str]
) -> dict[str, str]:
    """Return the tasks that were stored before a release of this home's, and are not in it.

    They were withdrawn by a release that `keep_releases` has since removed.
    """
    if manifest != read_manifest(home / "releases" / manifest.version):
        return {}
    query = "SELECT instance_id FROM store.candidates WHERE outcome = 'verified' AND stored_at <= ?"
    earlier = {name for (name,) in database.execute(query, [manifest.created_at]).fetchall()}
    dropped = earlier - {*ids, *manifest.withheld}
    return dict.fromkeys(dropped, f"it was withdrawn before release {manifest.version}")


def _restore_tasks(
    database: Database, home: Path, tasks: list[Task], local_name: Callable[[Task], str]
) -> list[str]:
    ids = [task.instance_id for task in tasks]
    stored = {row["instance_id"]: Task(**row) for row in _rows_of(database, "tasks", ids)}
    known = _candidates(database, ids)
    results = []
    published = []
    for task in tasks:
        if task == stored.get(task.instance_id):
            continue
        local = local_name(task)
        if task.image != local:
            published.append(Published(local_image=local, image=task.image))
        candidate = _candidate_of(task, known.get(task.instance_id))
        results.append(Result(candidate=candidate, task=task.but(image=local, image_name=local)))
    reviews = [Review.of(result.task) for result in results if result.task]
    spool.put(home, results, published=published, reviews=reviews)
    load_waiting(database, home)
    return [result.candidate.instance_id for result in results]


def _withdraw(
    database: Database, home: Path, reasons: dict[str, str], dataset: Dataset
) -> list[str]:
    """Record each withdrawal for which the warehouse, or any release at hand, has the fix."""
    found = _candidates(database, list(reasons))
    unfinished = (Outcome.VERIFIED, Outcome.PENDING, Outcome.ERROR)
    due = [candidate for candidate in found.values() if candidate.outcome in unfinished]
    missing = reasons.keys() - found.keys()
    for source in [dataset, *(Dataset(home, folder) for folder in reversed(versions(home)))]:
        if not missing or not source.release:
            continue
        if source is dataset or is_intact(source.release):
            for task in source.tasks(sorted(missing)):
                missing.remove(task.instance_id)
                due.append(_candidate_of(task, None))
    withdrawn = [_as_withdrawn(candidate, reasons[candidate.instance_id]) for candidate in due]
    spool.put(home, [Result(candidate=candidate) for candidate in withdrawn])
    load_waiting(database, home)
    return sorted(candidate.instance_id for candidate in due)


def _as_withdrawn(candidate: Candidate, reason: str) -> Candidate:
    """Return the candidate with the outcome in a manifest's reason, which reads `outcome: text`."""
    outcome, _, text = reason.partition(": ")
    if outcome in set(Outcome) - {Outcome.VERIFIED, Outcome.PENDING, Outcome.ERROR}:
        return candidate.ended(Outcome(outcome), text)
    return candidate.ended(Outcome.FILTERED, reason)


def _candidate_of(task: Task, known: Candidate | None) -> Candidate:
    candidate = Candidate.of_task(task, "restored from a release")
    if known:
        return known.but(**candidate.model_dump(exclude_unset=True))
    return candidate


def _candidates(database: Database, ids: list[str]) -> dict[str, Candidate]:
    found = _rows_of(database, "store.candidates", ids)
    return {row["instance_id"]: Candidate(**row) for row in found}


def _rows_of(database: Database, table: str, ids: list[str]) -> list[dict[str, Any]]:
    return rows(database, f"FROM {table} WHERE instance_id IN (SELECT unnest(?::VARCHAR[]))", ids)
