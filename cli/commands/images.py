"""`bugquarry images`."""

from typing import TYPE_CHECKING, Annotated

import typer

from bugquarry.errors import BugquarryError
from bugquarry.text import counted
from cli import output
from cli.options import (
    AsJson,
    CloneUrl,
    Home,
    Quiet,
    TaskIds,
    Verbose,
    Where,
    Workers,
    narrowed,
    settings_from,
)
from cli.running import running_flows

if TYPE_CHECKING:
    from flows.images import Restored

app = typer.Typer(
    help="Rebuild images from a release, publish them, or free disk.", no_args_is_help=True
)


@app.command()
def build(
    ids: TaskIds = None,
    where: Where = None,
    release: Annotated[
        str | None,
        typer.Option(metavar="PATH_OR_URL", help="A release. [default: the home's latest]"),
    ] = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Then run each task before and after its fix.")
    ] = False,
    clone_url: CloneUrl = None,
    workers: Workers = None,
    home: Home = None,
    as_json: AsJson = False,
    verbose: Verbose = False,
    quiet: Quiet = False,
) -> None:
    """Pull or build a release's missing images. Needs no warehouse."""
    settings = settings_from(home=home, workers=workers, clone_url=clone_url)
    latest = settings.home / "releases" / "latest"
    if not release and not latest.exists():
        raise BugquarryError(f"{settings.home} has no release. Name one with --release.")
    ids = narrowed(ids, where, release or latest, settings)
    with running_flows(settings.home, verbose=verbose, quiet=quiet) as progress:
        from flows.images import build_images

        results = build_images(release or latest, ids, verify=verify, settings=settings)
        interrupted = progress.draining.is_set()
    _print_and_exit(results, as_json=as_json, interrupted=interrupted)


@app.command()
def push(
    ids: TaskIds = None,
    where: Where = None,
    registry: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="One repository for all, as in registry.example/team/tasks."
        ),
    ] = None,
    clone_url: CloneUrl = None,
    workers: Workers = None,
    home: Home = None,
    as_json: AsJson = False,
    verbose: Verbose = False,
    quiet: Quiet = False,
) -> None:
    """Publish the tasks' images, and then a release that names them."""
    settings = settings_from(home=home, workers=workers, clone_url=clone_url, registry=registry)
    ids = narrowed(ids, where, None, settings)
    with running_flows(settings.home, verbose=verbose, quiet=quiet) as progress:
        from flows.images import push_images
        from verifier.tasks.publishing import publish

        results = push_images(ids, settings=settings)
        interrupted = progress.draining.is_set()
        output.print_message(output.describe_release(publish(settings)))
    _print_and_exit(results, as_json=as_json, interrupted=interrupted)


def _print_and_exit(results: "list[Restored]", *, as_json: bool, interrupted: bool) -> None:
    if as_json:
        output.print_json(results)
    elif results:
        rows = [(each.instance_id, each.state, each.problem or each.image) for each in results]
        output.print_table(["task", "state", "image or problem"], rows)
    has_problem = any(result.problem for result in results)
    output.exit_with(not interrupted and not has_problem)


@app.command()
def gc(
    everything: Annotated[
        bool, typer.Option("--all", help="Also the tasks' images, which `images build` restores.")
    ] = False,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Remove this home's download caches, and its images that no task needs."""
    from disk.budget import free_images

    images, caches = free_images(settings_from(home=home), everything=everything)
    if as_json:
        output.print_json({"images": images, "caches": caches})
    else:
        output.say(f"Removed {counted(len(images), 'image')} and {counted(len(caches), 'cache')}.")
