"""Making a whole release of some tasks of others."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from bugquarry.errors import UsageError
from bugquarry.home import lock_home
from bugquarry.records import Task
from warehouse.database import Database, open_for_writing
from warehouse.dataset import Dataset
from warehouse.merging import merge
from warehouse.releases import history
from warehouse.releases.files import (
    DATA_FILE,
    VERSION,
    Manifest,
    files_of,
    next_version,
    read_manifest,
    version_order,
)
from warehouse.releases.folders import write_folder
from warehouse.releases.release_store import Release
from warehouse.writing import insert

_BATCH_SIZE = 500


def export_release(
    sources: Sequence[Dataset],
    out: Path,
    *,
    ids: list[str] | None,
    where: str | None,
    up_to_date: Callable[[Task], Task],
) -> Release:
    """Merge the sources, and write those tasks that are named and meet the condition to `out`.

    The condition is applied after the merge, so that it cannot bring back an excluded task.
    """
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise UsageError(f"{out} is not empty, and a release never changes. Name a new folder.")
    sources = [_with_its_withheld(source) for source in sources]
    merged = merge(sources)
    chosen = _chosen(merged.kept, ids, where)
    home = sources[0].home
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with lock_home(home, "export"), TemporaryDirectory(dir=out.parent, prefix=".") as scratch:
        now = datetime.now(UTC)
        names = {name for names in chosen.values() for name in names}
        earlier = history.export_names(home)
        manifest = Manifest(
            version=_next_version(earlier, sources, now),
            mark=history.new_mark(),
            follows=earlier,
            created_at=now,
            previous=None,
            tasks=0,
            sources=[source.name() for source in merged.kept],
            taken_from={name: merged.taken_from[name] for name in sorted(names)},
            where=where,
            duplicates={copy: kept for copy, kept in merged.duplicates.items() if kept in names},
        )
        folder = Path(scratch, "release")
        folder.mkdir()
        with open_for_writing(Path(scratch)) as database:
            for source, names_in_source in chosen.items():
                _copy_tasks(source, names_in_source, database, up_to_date)
            manifest = write_folder(database, folder, manifest)
        if not manifest.tasks:
            raise UsageError("Each of the chosen tasks is withheld. Choose others too.")
        history.record(home, manifest)
        _move_into_place(folder, out)
    return Release.of(out, manifest).but(new=True)


def _with_its_withheld(source: Dataset) -> Dataset:
    """A release's `test.parquet` stands for its folder, which also says what is excluded."""
    file = source.release
    if file and file.name == DATA_FILE and read_manifest(file.parent):
        return source._replace(release=file.parent)
    return source


def _move_into_place(folder: Path, out: Path) -> None:
    """An empty folder that exists is filled and not replaced, as a shell may be in it."""
    if not out.exists():
        folder.rename(out)
        return
    for file in files_of(folder):
        file.rename(out / file.name)


def _chosen(
    kept: dict[Dataset, list[str]], ids: list[str] | None, where: str | None
) -> dict[Dataset, list[str]]:
    unknown = sorted(set(ids or []).difference(*kept.values()))
    if unknown:
        known = sorted(name for names in kept.values() for name in names)
        example = min(known, key=lambda name: not name.endswith(unknown[0]))
        raise UsageError(f"No task is called {unknown[0]}. Give a whole id, such as {example}.")
    chosen = {}
    for source, names in kept.items():
        wanted = set(names).intersection(ids or names)
        if where is not None:
            wanted &= source.meeting(where)
        chosen[source] = sorted(wanted)
    if not any(chosen.values()):
        raise UsageError("--where holds for none of the tasks.")
    return chosen


def _copy_tasks(
    source: Dataset, ids: list[str], database: Database, up_to_date: Callable[[Task], Task]
) -> None:
    for start in range(0, len(ids), _BATCH_SIZE):
        insert(database, "tasks", map(up_to_date, source.tasks(ids[start : start + _BATCH_SIZE])))


def _next_version(earlier: list[str], sources: Sequence[Dataset], now: datetime) -> str:
    """Return a version above those of the home's earlier exports, and of those that it merges."""
    manifests = filter(None, (source.manifest() for source in sources))
    used = [manifest.version for manifest in manifests if manifest.sources]
    used += map(history.version_in, earlier)
    last = max(filter(VERSION.fullmatch, used), key=version_order, default=None)
    return next_version(last, now)
