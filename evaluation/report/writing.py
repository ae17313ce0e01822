"""Gathering what the report shows, and writing it to a file."""

from pathlib import Path

from bugquarry.files import atomic_write
from bugquarry.home import make_home
from bugquarry.records import Outcome
from evaluation.facts import TaskFacts
from evaluation.report.page import render_page
from evaluation.run_store import TaskReader, current_results
from warehouse import queries
from warehouse.dataset import Dataset
from warehouse.releases.files import read_manifest, versions


def write_report(
    dataset: Dataset, facts: list[TaskFacts], read_tasks: TaskReader, out: Path | None = None
) -> Path:
    """Write the page on these tasks to `out`, or else into the home, and return its path.

    The page of a release has no funnel, as a release holds no rejected candidate.
    """
    outcomes: dict[Outcome, int] = {}
    env_built = 0
    if dataset.release:
        folders = [dataset.release]
    else:
        folders = versions(dataset.home)
        funnel = queries.funnel(dataset.home)
        outcomes = funnel.outcomes
        env_built = funnel.env_built
    manifests = [read_manifest(folder) for folder in folders]
    page = render_page(
        facts,
        current_results(dataset, [task.instance_id for task in facts], read_tasks),
        releases=[(manifest.version, manifest.tasks) for manifest in manifests if manifest],
        outcomes=outcomes,
        env_built=env_built,
        splits=dataset.splits(),
    )
    make_home(dataset.home)
    file = out or dataset.home / "report.html"
    atomic_write(file, page)
    return file
