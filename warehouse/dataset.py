"""The set of tasks that a command works on: a release, or else the warehouse."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from bugquarry.errors import BugquarryError, UsageError
from bugquarry.records import Task
from bugquarry.settings import Settings
from bugquarry.text import counted
from warehouse import grades
from warehouse.conditions import ids_meeting, needs_solve_rates
from warehouse.database import Database, open_warehouse, rows
from warehouse.grades import SolveRate
from warehouse.queries import find_row
from warehouse.releases.files import Manifest, open_release, read_manifest
from warehouse.splits import IS_WITHHELD, Placement, SplitCounts, count_splits, placements

_BATCH_SIZE = 500
_SUMMARY_QUERY = """
    SELECT instance_id, repo, language, track, category, test_origin, failure_kind, flags,
           repairs, issue_opened_at,
           test_strength, patch_lines, merged_at, len(FAIL_TO_PASS) AS fail_to_pass,
           len(PASS_TO_PASS) AS pass_to_pass,
           left(split_part(ltrim(problem_statement, E' \\r\\n#'), E'\\n', 1), 200) AS title
    FROM tasks ORDER BY merged_at DESC, instance_id
"""


class Dataset(NamedTuple):
    """The tasks of a release, or those of the home's warehouse if no release is given."""

    home: Path
    release: Path | None = None
    with_withheld: bool = True
    """Whether "every task" includes the withheld ones. They can always be named by id."""

    def ids(self) -> list[str]:
        """Return the id of every task, sorted."""
        query = f"SELECT instance_id FROM tasks WHERE ? OR NOT {IS_WITHHELD} ORDER BY 1"
        with self._open() as database:
            found = database.execute(query, [self.with_withheld]).fetchall()
        return [name for (name,) in found]

    def all_ids(self) -> list[str]:
        """Return every id that can be named, which includes those of the withheld tasks."""
        return self._replace(with_withheld=True).ids()

    def chosen(self, ids: list[str] | None, where: str | None = None) -> list[str]:
        """Return these ids, or else all, as far as they meet a condition. They are sorted.

        An unknown id is an error, and so is a condition that none of them meets.
        """
        named = self._named(ids)
        if where is None:
            return named
        found = sorted(self.meeting(where).intersection(named))
        if not found:
            raise UsageError(f"--where holds for none of the {counted(len(named), 'task')}.")
        return found

    def meeting(self, where: str) -> set[str]:
        """Return the ids of the tasks that meet a user's condition, withheld or not."""
        rates = self.solve_rates() if needs_solve_rates(where) else {}
        with self._open() as database:
            return ids_meeting(database, where, rates)

    def _named(self, ids: list[str] | None) -> list[str]:
        if not ids:
            offered = self.ids()
            if not offered and self.splits().withheld:
                raise BugquarryError(f"Every task of {self.release or self.home} is withheld.")
            return offered
        known = self.all_ids()
        unknown = sorted(set(ids) - set(known))
        if unknown:
            message = f"{self.release or self.home} has no task called {unknown[0]}."
            examples = [name for name in known if name.endswith(unknown[0])] or known
            if examples:
                message += f" Give a whole id, such as {examples[0]}."
            raise UsageError(message)
        return sorted(set(ids))

    def tasks(self, ids: Iterable[str] | None = None) -> Iterator[Task]:
        """Yield the tasks with these ids, or else all. No lock is held while the caller works."""
        query = "FROM tasks WHERE instance_id IN (SELECT unnest(?::VARCHAR[])) ORDER BY instance_id"
        wanted = self.ids() if ids is None else list(ids)
        for start in range(0, len(wanted), _BATCH_SIZE):
            batch = wanted[start : start + _BATCH_SIZE]
            with self._open() as database:
                found = [Task(**row) for row in rows(database, query, batch)]
            yield from found

    def facts(self) -> list[dict[str, Any]]:
        """Return the short columns of every task, newest first."""
        return self.query(_SUMMARY_QUERY)

    def query(self, sql: str) -> list[dict[str, Any]]:
        """Return the rows of a query on the view `tasks`."""
        with self._open() as database:
            return rows(database, sql)

    def find(self, name: str) -> Task:
        """Return the one task whose id is `name` or ends with it, or raise with suggestions."""
        with self._open() as database:
            return Task(**find_row(database, "tasks", name, self.release or self.home))

    def digests(self, ids: Iterable[str]) -> dict[str, str]:
        """Return the digest of each of these tasks that the dataset has."""
        return {task.instance_id: task.digest for task in self.tasks(sorted(ids))}

    def solve_rates(self, ids: list[str] | None = None) -> dict[str, SolveRate]:
        """Return how the home's graded runs have fared on each task, in its present form."""
        rates = grades.solve_rates(self.home, ids)
        digests = self.digests({rate.instance_id for rate in rates})
        current = [rate for rate in rates if rate.task_digest == digests.get(rate.instance_id)]
        return {rate.instance_id: rate for rate in current}

    def placements(self, ids: list[str]) -> dict[str, Placement]:
        """Return the split of each of these tasks, and its doubts."""
        with self._open() as database:
            return placements(database, ids)

    def manifest(self) -> Manifest | None:
        """Return the release's manifest, if this is a release's folder and has one."""
        return read_manifest(self.release) if self.release else None

    def name(self) -> str:
        """Return the release's name, or else what the tasks are. It holds no folder's path."""
        manifest = self.manifest()
        if manifest:
            return manifest.name
        return self.release.name if self.release else "the warehouse"

    def splits(self) -> SplitCounts:
        with self._open() as database:
            return count_splits(database)

    def _open(self) -> AbstractContextManager[Database]:
        if self.release:
            return open_release(self.release)
        return open_warehouse(self.home)


def locate_release(release: str | Path, settings: Settings) -> Path:
    """Return the folder or the file of a release. One at a URL is downloaded."""
    if "://" in str(release):
        from warehouse.releases.downloads import download  # It loads pyarrow, which is slow.

        release = download(str(release), settings)
    path = Path(release).expanduser()
    if (path / "latest").is_dir():
        path /= "latest"
    return path.resolve()


def dataset_for(
    release: str | Path | None, settings: Settings, *, with_withheld: bool = False
) -> Dataset:
    """Return the tasks of a release, or else of the warehouse. Having none is an error."""
    location = locate_release(release, settings) if release else None
    dataset = Dataset(settings.home, location, with_withheld)
    if not dataset.all_ids():
        demo = settings.home / "demo"
        remedy = "Mine some first, or name another home or release."
        if demo.is_dir():
            remedy = f"For the demo's, add --home {demo}"
        raise BugquarryError(f"{dataset.release or settings.home} has no task. {remedy}")
    return dataset
