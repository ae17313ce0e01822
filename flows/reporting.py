"""Gathering what the report shows."""

from pathlib import Path

from bugquarry.files import atomic_write
from bugquarry.home import make_home
from bugquarry.settings import Settings
from evaluation.report.page import render_page
from flows.run_records import standing_results
from verifier.tasks.reading import current_facts
from warehouse import queries
from warehouse.dataset import dataset_for
from warehouse.releases import release_store


def write_report(out: Path | None, release: str | Path | None, settings: Settings) -> Path:
    """A release alone has no funnel, as it holds no rejected candidate."""
    home, dataset = settings.home, dataset_for(release, settings)
    ids = dataset.ids()
    folders = [dataset.release] if dataset.release else release_store.versions(home)
    manifests = list(filter(None, map(release_store.read_manifest, folders)))
    funnel = None if dataset.release else queries.funnel(home)
    page = render_page(
        current_facts(dataset, ids),
        standing_results(dataset, ids),
        releases=[(each.version, each.tasks) for each in manifests],
        outcomes=funnel.outcomes if funnel else {},
        env_built=funnel.env_built if funnel else 0,
    )
    make_home(home)
    atomic_write(file := out or home / "report.html", page)
    return file
