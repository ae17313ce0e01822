"""`bugquarry solve`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli import output
from cli.options import (
    AsJson,
    CloneUrl,
    Home,
    OnlyIds,
    Quiet,
    Release,
    ResultsFolder,
    Verbose,
    Where,
    Workers,
    check_results_folder,
    settings_from,
)
from cli.running import running_flows

if TYPE_CHECKING:
    from solvers.summary import Solved

_MAX_PROBLEMS = 10


def solve(
    release: Release = None,
    ids: OnlyIds = None,
    where: Where = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the first so many tasks.")] = None,
    out: ResultsFolder = None,
    skill: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A SKILL.md for the agent to follow.")
    ] = None,
    no_workspace: Annotated[
        bool, typer.Option("--no-workspace", help="Rust: no separate project to reproduce in.")
    ] = False,
    no_trace: Annotated[bool, typer.Option("--no-trace", help="Rust: no trace tool.")] = False,
    clone_url: CloneUrl = None,
    workers: Workers = None,
    home: Home = None,
    as_json: AsJson = False,
    verbose: Verbose = False,
    quiet: Quiet = False,
) -> None:
    """Run the repair agent on tasks, and write predictions and trajectories."""
    from solvers.skills.skill_file import read_skill

    settings = settings_from(home=home, workers=workers, clone_url=clone_url)
    settings.needed_model()
    check_results_folder(out)
    if skill:
        read_skill(skill)  # A bad file is refused before anything starts.
    with running_flows(settings.home, "solve", verbose=verbose, quiet=quiet):
        from flows.solving import solve as flow

        summary = flow(
            release=release,
            ids=ids,
            where=where,
            limit=limit,
            out=out,
            skill=skill,
            workspace=not no_workspace,
            trace=not no_trace,
            settings=settings,
        )
    if as_json:
        output.print_json(summary)
    else:
        _print_summary(summary)
        flags = {"--release": release, "--where": where, "--home": home, "--clone-url": clone_url}
        output.say(f"Next: {_grade_command(summary.predictions, flags)}")
    output.exit_with(summary.finished)


def _print_summary(summary: "Solved") -> None:
    output.say(
        f"{summary.name}: {summary.attempted:,} of {summary.tasks:,} attempted, "
        f"{summary.patched:,} with a patch, for ${summary.cost_usd:.2f}."
    )
    if summary.reproduction_rate:
        output.say(f"Reproduced: {summary.reproduction_rate}")
    if not summary.finished:
        for problem in summary.problems[:_MAX_PROBLEMS]:
            output.say(problem)
        output.say("The same command goes on with the rest.")


def _grade_command(predictions: Path, flags: dict[str, str | Path | None]) -> str:
    """Return the command that grades the predictions, with no secret of a URL in it."""
    from bugquarry.secrets import SecretUrl

    words = ["bugquarry", "grade", str(predictions)]
    for flag, value in flags.items():
        if value:
            words += [flag, str(SecretUrl(str(value)))]
    return shlex.join(words)
