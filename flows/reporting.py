"""Gathering what the report shows."""

from pathlib import Path

from bugquarry.files import write_whole
from bugquarry.home import make_home
from bugquarry.records import Grade
from bugquarry.settings import Settings
from evaluation.report.page import TaskFacts, render_page
from evaluation.runs import task_digest
from warehouse import grades, queries, releases
from warehouse.shelf import Shelf, shelf_for


def write_report(out: Path | None, release: str | Path | None, settings: Settings) -> Path:
    """A release alone has no funnel, as it holds no rejected candidate."""
    home, shelf = settings.home, shelf_for(release, settings)
    tasks = [TaskFacts(**row) for row in shelf.facts()]
    folders = [shelf.release] if shelf.release else releases.versions(home)
    manifests = list(filter(None, map(releases.read_manifest, folders)))
    funnel = None if shelf.release else queries.funnel(home)
    page = render_page(
        tasks,
        standing_grades(shelf),
        releases=[(each.version, each.tasks) for each in manifests],
        outcomes=funnel.outcomes if funnel else {},
        env_built=funnel.env_built if funnel else 0,
    )
    make_home(home)
    write_whole(file := out or home / "report.html", page)
    return file


def standing_grades(shelf: Shelf) -> list[Grade]:
    """The home's grades, but for those of a task that has since changed or been withdrawn."""
    found = grades.on_tasks(shelf.home, shelf.ids())
    tasks = shelf.tasks(sorted({grade.instance_id for grade in found}))
    current = {task.instance_id: task_digest(task) for task in tasks}
    return [grade for grade in found if grade.task_digest == current.get(grade.instance_id)]
