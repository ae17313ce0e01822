"""Gathering what the report shows."""

from pathlib import Path

from bugquarry.files import write_whole
from bugquarry.home import make_home
from bugquarry.settings import Settings
from evaluation.report.page import render_page
from flows.run_records import standing_results
from flows.task_reading import current_facts
from warehouse import queries, releases
from warehouse.shelf import shelf_for


def write_report(out: Path | None, release: str | Path | None, settings: Settings) -> Path:
    """A release alone has no funnel, as it holds no rejected candidate."""
    home, shelf = settings.home, shelf_for(release, settings)
    ids = shelf.ids()
    folders = [shelf.release] if shelf.release else releases.versions(home)
    manifests = list(filter(None, map(releases.read_manifest, folders)))
    funnel = None if shelf.release else queries.funnel(home)
    page = render_page(
        current_facts(shelf, ids),
        standing_results(shelf, ids),
        releases=[(each.version, each.tasks) for each in manifests],
        outcomes=funnel.outcomes if funnel else {},
        env_built=funnel.env_built if funnel else 0,
    )
    make_home(home)
    write_whole(file := out or home / "report.html", page)
    return file
