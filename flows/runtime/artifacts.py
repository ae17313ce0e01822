"""What operators see under Artifacts in the UI. No mined text but names goes in."""

from pathlib import Path

from prefect.artifacts import create_markdown_artifact

from bugquarry.settings import Settings
from bugquarry.templates import render
from judges.stability import stability
from warehouse import discovery, queries
from warehouse.releases import release_store


def show_funnel(home: Path) -> None:
    _show(
        "funnel",
        "Where every repository and candidate stands",
        funnel=queries.funnel(home),
        pool=discovery.pool_sizes(home),
        hours=discovery.hours(home)[-6:],
    )


def show_spend(settings: Settings) -> None:
    days, scores = queries.spending(settings.home), stability(queries.voted(settings.home))
    _show("spend", "Model calls and their cost", days=days, scores=scores, settings=settings)


def show_release(release: release_store.Release, settings: Settings) -> None:
    manifest = release_store.read_manifest(release.path)
    _show(
        "release", f"Release {release.version}", it=manifest, path=release.path, settings=settings
    )


def _show(key: str, description: str, **values: object) -> None:
    create_markdown_artifact(render("flows.runtime", f"{key}.md.j2", **values), key, description)
