"""What operators see under Artifacts in the UI. No mined text but names goes in."""

from pathlib import Path

from prefect.artifacts import create_markdown_artifact

from bugquarry.settings import Settings
from bugquarry.templates import render
from judges.stability import stability
from warehouse import discovery, queries
from warehouse.releases import release_store
from warehouse.releases.files import read_manifest


def show_funnel(home: Path) -> None:
    """Add the counts of candidates, repositories and archive hours to the current run."""
    _show(
        "funnel",
        "Where every repository and candidate stands",
        funnel=queries.funnel(home),
        pool=discovery.pool_sizes(home),
        hours=discovery.hours(home)[-6:],
    )


def show_spend(settings: Settings) -> None:
    """Add the model's cost by day, and how well its votes agree, to the current run."""
    days = queries.spending(settings.home)
    scores = stability(queries.judgements_with_votes(settings.home))
    _show("spend", "Model calls and their cost", days=days, scores=scores, settings=settings)


def show_release(release: release_store.Release, settings: Settings) -> None:
    """Add the tasks that a release adds, changes and withdraws to the current run."""
    manifest = read_manifest(release.path)
    title = f"Release {release.version}"
    _show("release", title, manifest=manifest, path=release.path, settings=settings)


def _show(key: str, description: str, **values: object) -> None:
    markdown = render("flows.runtime", f"{key}.md.j2", **values)
    create_markdown_artifact(markdown, key, description)
