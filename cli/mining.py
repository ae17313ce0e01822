"""The commands that make tasks and releases."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bugquarry.errors import BugquarryError, UsageError
from cli.options import AsJson, CloneUrl, Home, Workers, settings_from

if TYPE_CHECKING:
    from bugquarry.settings import Settings
    from warehouse.releases.release_store import Release


def demo(workers: Workers = None, home: Home = None, as_json: AsJson = False) -> None:
    """Run the whole pipeline on sample projects. Needs no token and no key."""
    from bugquarry.home import lock_home, make_home
    from miners.samples import unpack_samples

    settings = settings_from(home=home, workers=workers)
    make_home(settings.home)
    settings = settings.model_copy(update={"home": settings.home / "demo", "release_url": None})
    with lock_home(settings.home):
        sources = list(map(str, unpack_samples(settings.home / "samples")))
    _run(settings, as_json, sources=sources)


def mine(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="SOURCE...", help="A clone, a git URL, owner/repo or a PR's URL."),
    ] = None,
    pairs: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Listed fixes: JSONL, CSV or Parquet.")
    ] = None,
    pr: Annotated[
        list[int] | None, typer.Option(min=1, help="Only this pull request. Repeatable.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="DATE", help="Only fixes merged from this day on.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Only the newest N changes of each source.")
    ] = None,
    no_build: Annotated[
        bool, typer.Option("--no-build", help="Record the candidates, and build nothing.")
    ] = False,
    build_all: Annotated[
        bool, typer.Option("--build-all", help="Also build for fixes that ship no test.")
    ] = False,
    retry: Annotated[
        list[str] | None,
        typer.Option(metavar="OUTCOME", help="Try candidates with this outcome again. Repeatable."),
    ] = None,
    clone_url: CloneUrl = None,
    workers: Workers = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Turn a repository's fixes into verified tasks, and publish a release.

    With no source, --retry works on the whole warehouse.
    """
    from bugquarry.clock import parse_time
    from bugquarry.records import Outcome

    if not (sources or pairs or retry):
        raise UsageError("Name what to mine: a clone, a git URL, owner/repo or --pairs FILE.")
    if no_build and build_all:
        raise UsageError("--no-build and --build-all contradict each other. Give one.")
    if any(not source.strip() for source in sources or []):
        raise UsageError("A source is empty. Name a clone, a git URL or owner/repo.")
    outcomes = [word.lower().replace("-", "_") for text in retry or [] for word in text.split(",")]
    if unknown := set(outcomes) - set(Outcome):
        raise UsageError(f"--retry takes one of {', '.join(Outcome)}; not {unknown.pop()}.")
    _run(
        settings_from(home=home, workers=workers, clone_url=clone_url),
        as_json,
        sources=sources,
        pairs=pairs,
        pulls=pr,
        since=parse_time("--since", since),
        limit=limit,
        build=not no_build,
        build_all=build_all,
        retry=outcomes,
    )


def release(home: Home = None, as_json: AsJson = False) -> None:
    """Publish the verified tasks, if any has changed since the last release."""
    from cli.output import print_json, say
    from verifier.tasks.publishing import publish

    settings = settings_from(home=home)
    if not (published := publish(settings)):
        raise BugquarryError(f"{settings.home} has no verified task yet. Run `bugquarry mine`.")
    print_json(published) if as_json else say(describe_release(published))


def describe_release(release: "Release | None") -> str:
    from bugquarry.text import counted

    if not release:
        return "No release yet: no task is verified."
    state = "New release" if release.new else "Release"
    return f"{state} {release.version} with {counted(release.tasks, 'task')}: {release.path}"


def _run(settings: "Settings", as_json: bool, **arguments: Any) -> None:
    from bugquarry.text import counted
    from cli import output
    from cli.running import running_flows

    with running_flows(settings.home):
        from flows.mine import mine as mine_flow

        summary = mine_flow(settings=settings, **arguments)
    if as_json:
        output.print_json(summary)
    else:
        output.print_outcomes(summary.outcomes)
        found = counted(summary.candidates, "candidate")
        output.say(f"{found}, {summary.attempted} tried in this run.")
        if summary.problems:
            output.say(f"{counted(len(summary.problems), 'problem')} reported above.")
        output.say(describe_release(summary.release))
        if summary.candidates:
            query = "SELECT instance_id, outcome, reason FROM candidates"
            output.say(f'Reasons: bugquarry sql{_home_flag(settings.home)} "{query}"')
    raise typer.Exit(0 if summary.finished else 1)


def _home_flag(home: Path) -> str:
    shown = home.relative_to(Path.cwd()) if home.is_relative_to(Path.cwd()) else home
    return "" if shown == Path(".bugquarry") else f" --home {shlex.quote(str(shown))}"
