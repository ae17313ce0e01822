"""Gathering what the report shows, and writing it: one page, and a folder of the tasks' pages."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from bugquarry.errors import UsageError
from bugquarry.files import atomic_write
from bugquarry.home import make_home
from bugquarry.records import Outcome
from evaluation.facts import TaskFacts
from evaluation.report.page import render_page
from evaluation.report.task_pages import TaskReader, task_pages
from evaluation.run_store import current_results
from warehouse import queries
from warehouse.dataset import Dataset
from warehouse.releases.files import read_manifest, versions

_MARK = ".bugquarry-report"
"""The file by which a later report knows that it may replace the folder."""


def write_report(
    dataset: Dataset, facts: list[TaskFacts], read_tasks: TaskReader, out: Path | None = None
) -> Path:
    """Write the page on these tasks to `out`, or else into the home, and return its path.

    Withheld tasks can be opened, but count in no figure. The page of a release, or of a subset,
    has no funnel, as those hold no rejected candidate.
    """
    file = out or dataset.home / "report.html"
    folder = file.with_name(file.name.removesuffix(".html") + "_tasks")
    if folder.exists() and not (folder / _MARK).is_file():
        raise UsageError(f"{folder} is in the way of the tasks' pages. Choose another --out.")
    ids = [task.instance_id for task in facts]
    placements = dataset.placements(ids)
    if all(each.split == "withheld" for each in placements.values()):
        raise UsageError("Each of these tasks is withheld. `bugquarry show` reads such a task.")

    outcomes: dict[Outcome, int] = {}
    env_built = 0
    releases = [dataset.release] if dataset.release else versions(dataset.home)
    if not dataset.release and set(ids).issuperset(dataset.ids()):
        funnel = queries.funnel(dataset.home)
        outcomes = funnel.outcomes
        env_built = funnel.env_built
    page = render_page(
        facts,
        placements,
        current_results(dataset, ids),
        releases=list(filter(None, map(read_manifest, releases))),
        outcomes=outcomes,
        env_built=env_built,
        folder=folder.name,
    )
    make_home(dataset.home)
    _replace_folder(folder, task_pages(dataset, ids, read_tasks, file.name))
    atomic_write(file, page)
    return file


def _replace_folder(folder: Path, pages: Iterable[tuple[str, str]]) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        aside = Path(scratch, "pages")
        aside.mkdir()
        (aside / _MARK).touch()
        for name, page in pages:
            (aside / name).write_text(page, encoding="utf-8")
        shutil.rmtree(folder, ignore_errors=True)
        aside.rename(folder)
