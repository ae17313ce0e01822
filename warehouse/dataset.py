"""Where a command takes its tasks from: a release, or else the warehouse."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from bugquarry.errors import BugquarryError, UsageError
from bugquarry.records import Task
from bugquarry.settings import Settings
from warehouse.database import Database, open_warehouse, rows
from warehouse.releases.files import open_release

_AT_ONCE = 500
_FACTS = """
    SELECT instance_id, repo, language, track, category, test_origin, failure_kind, flags,
           repairs, issue_opened_at,
           test_strength, patch_lines, merged_at, len(FAIL_TO_PASS) AS fail_to_pass,
           len(PASS_TO_PASS) AS pass_to_pass,
           left(split_part(ltrim(problem_statement, E' \\r\\n#'), E'\\n', 1), 200) AS title
    FROM tasks ORDER BY merged_at DESC, instance_id
"""


class Dataset(NamedTuple):
    home: Path
    release: Path | None = None

    def ids(self) -> list[str]:
        with self._open() as database:
            found = database.execute("SELECT instance_id FROM tasks ORDER BY 1").fetchall()
        return [name for (name,) in found]

    def chosen(self, ids: list[str] | None) -> list[str]:
        """These, which must all be here; or else all."""
        known = self.ids()
        if unknown := sorted(set(ids or []) - set(known)):
            near = [name for name in known if name.endswith(unknown[0])] or known
            remedy = f" Give a whole id, such as {near[0]}." if near else ""
            raise UsageError(
                f"{self.release or self.home} has no task called {unknown[0]}.{remedy}"
            )
        return sorted(set(ids)) if ids else known

    def tasks(self, ids: Iterable[str] | None = None) -> Iterator[Task]:
        """Those named, or else all. Nothing is held open between two of them."""
        query = "FROM tasks WHERE instance_id IN (SELECT unnest(?::VARCHAR[])) ORDER BY instance_id"
        waiting = iter(self.ids() if ids is None else ids)
        while names := list(islice(waiting, _AT_ONCE)):
            with self._open() as database:
                found = [Task(**row) for row in rows(database, query, names)]
            yield from found

    def facts(self) -> list[dict[str, Any]]:
        """The small columns of every task, newest first."""
        with self._open() as database:
            return rows(database, _FACTS)

    def _open(self) -> AbstractContextManager[Database]:
        return open_release(self.release) if self.release else open_warehouse(self.home)


def locate_release(release: str | Path, settings: Settings) -> Path:
    """Return the folder or the file of a release. One at a URL is downloaded."""
    if "://" in str(release):
        from warehouse.releases.downloads import download

        release = download(str(release), settings)
    place = Path(release).expanduser()
    if (place / "latest").is_dir():
        place /= "latest"
    return place.resolve()


def dataset_for(release: str | Path | None, settings: Settings) -> Dataset:
    """One with tasks on it. A release at a URL is downloaded."""
    dataset = Dataset(settings.home, locate_release(release, settings) if release else None)
    if not dataset.ids():
        demo = settings.home / "demo"
        remedy = f"For the demo's, add --home {demo}" if demo.is_dir() else "Name a --release."
        raise BugquarryError(f"{dataset.release or settings.home} has no task. {remedy}")
    return dataset
