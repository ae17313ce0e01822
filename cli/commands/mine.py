"""`bugquarry mine`."""

import math
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bugquarry.errors import UsageError
from bugquarry.text import counted
from cli import output
from cli.options import AsJson, CloneUrl, Home, Quiet, Verbose, Workers, settings_from
from cli.running import running_flows

if TYPE_CHECKING:
    from bugquarry.records import Outcome
    from flows.mine import Summary
    from verifier.queue.estimates import Estimate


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
    commits: Annotated[
        list[str] | None,
        typer.Option("--commit", metavar="HASH", help="Only this commit. Repeatable."),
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
    verbose: Verbose = False,
    quiet: Quiet = False,
) -> None:
    """Turn a repository's fixes into verified tasks, and publish a release.

    With no source, --retry works on the whole warehouse.
    """
    from bugquarry.clock import parse_time

    if not (sources or pairs or retry):
        raise UsageError("Name what to mine: a clone, a git URL, owner/repo or --pairs FILE.")
    if no_build and build_all:
        raise UsageError("--no-build and --build-all contradict each other. Give one.")
    if any(not source.strip() for source in sources or []):
        raise UsageError("A source is empty. Name a clone, a git URL or owner/repo.")
    if commits and (len(sources or []) != 1 or pairs or pr or since or limit):
        raise UsageError("--commit needs one source, and no --pairs, --pr, --since or --limit.")
    outcomes_to_retry = _parse_outcomes(retry or [])
    settings = settings_from(home=home, workers=workers, clone_url=clone_url)
    start = parse_time("--since", since)
    with running_flows(settings.home, verbose=verbose, quiet=quiet):
        from flows.mine import mine as flow

        summary = flow(
            sources=sources,
            pairs=pairs,
            pulls=pr,
            commits=commits,
            since=start,
            limit=limit,
            build=not no_build,
            build_all=build_all,
            retry=outcomes_to_retry,
            settings=settings,
        )
    print_summary(summary, settings.home, as_json=as_json)
    output.exit_with(summary.finished)


def _parse_outcomes(values: list[str]) -> "list[Outcome]":
    """Return the outcomes that `--retry` names. One value may list several, with commas."""
    from bugquarry.records import Outcome

    outcomes = []
    for value in values:
        for word in value.lower().replace("-", "_").split(","):
            if word not in set(Outcome):
                raise UsageError(f"--retry takes one of {', '.join(Outcome)}; not {word}.")
            outcomes.append(Outcome(word))
    return outcomes


def print_summary(summary: "Summary", home: Path, *, as_json: bool) -> None:
    """Print what a run of the mining flow has done."""
    if as_json:
        output.print_json(summary)
        return
    output.print_outcomes(summary.outcomes.items())
    candidates = counted(summary.candidates, "candidate")
    output.say(f"{candidates}, {summary.attempted} tried in this run.")
    if summary.estimate:
        output.say(_describe_estimate(summary.estimate))
    if summary.problems:
        output.say(f"{counted(len(summary.problems), 'problem')} reported above.")
    if not summary.finished and "pending" in summary.outcomes:
        output.say("The run is unfinished. The same command goes on from here.")
    output.say(output.describe_release(summary.release))
    if summary.candidates:
        query = "SELECT instance_id, outcome, reason FROM candidates"
        output.say(f'Reasons: bugquarry sql{_home_flag(home)} "{query}"')


def _describe_estimate(estimate: "Estimate") -> str:
    waiting = counted(estimate.candidates, "waiting candidate")
    if estimate.seconds is None:
        return f"This home has built nothing to estimate {waiting} by. Try a few, with --limit."
    minutes = math.ceil(estimate.seconds / 60)
    time = f"{minutes} min" if minutes < 120 else f"{minutes / 60:,.1f} hours"
    disk = "an unknown amount" if estimate.disk_gb is None else f"{estimate.disk_gb:,.1f} GB"
    cost = "an unknown sum" if estimate.cost_usd is None else f"${estimate.cost_usd:,.2f}"
    return (
        f"Building {waiting} should take about {time}, {disk} of disk and {cost} for the model, "
        f"and give about {counted(round(estimate.tasks or 0), 'task')}. "
        f"That rests on {counted(estimate.based_on, 'candidate')} built in this home."
    )


def _home_flag(home: Path) -> str:
    """Return the `--home` that another command needs to reach this home, if it needs one."""
    if home.is_relative_to(Path.cwd()):
        home = home.relative_to(Path.cwd())
    if home == Path(".bugquarry"):
        return ""
    return f" --home {shlex.quote(str(home))}"
