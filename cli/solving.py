"""The commands for those who build repair agents."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bugquarry.errors import BugquarryError, UsageError
from cli.options import AsJson, CloneUrl, Home, OnlyIds, Release, Workers, settings_from

if TYPE_CHECKING:
    from flows.distilling import Side, Study

Out = Annotated[
    Path | None,
    typer.Option(
        metavar="FOLDER", help="For the results, and to go on from. [default: in the home]"
    ),
]


def solve(
    release: Release = None,
    ids: OnlyIds = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the first so many tasks.")] = None,
    out: Out = None,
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
) -> None:
    """Run the repair agent on tasks, and write predictions and trajectories."""
    import shlex

    from bugquarry.secrets import SecretUrl
    from cli import output
    from cli.running import running_flows
    from solvers.skills.skill_file import read_skill

    settings = settings_from(home=home, workers=workers, clone_url=clone_url)
    settings.needed_model()
    _check_folder(out)
    if skill:
        read_skill(skill)
    with running_flows(settings.home, "solve"):
        from flows.solving import solve as flow

        it = flow(
            release=release,
            ids=ids,
            limit=limit,
            out=out,
            skill=skill,
            workspace=not no_workspace,
            trace=not no_trace,
            settings=settings,
        )
    if as_json:
        output.print_json(it)
    else:
        counts = f"{it.attempted:,} of {it.tasks:,} attempted, {it.patched:,} with a patch"
        output.say(f"{it.name}: {counts}, for ${it.cost_usd:.2f}.")
        if it.reproduction_rate:
            output.say(f"Reproduced: {it.reproduction_rate}")
        if not it.finished:
            output.say("\n".join([*it.problems[:10], "The same command goes on with the rest."]))
        given = {"--release": release, "--home": home, "--clone-url": clone_url}
        flags = []
        for flag, value in given.items():
            if value:
                flags += [flag, str(SecretUrl(str(value)))]
        output.say(f"Next: bugquarry grade {shlex.join([str(it.predictions), *flags])}")
    raise typer.Exit(0 if it.finished else 1)


def distill(
    release: Release = None,
    ids: OnlyIds = None,
    test_share: Annotated[
        float, typer.Option(min=0.01, max=0.99, help="About this share of the tasks is held out.")
    ] = 0.3,
    test_repos: Annotated[
        list[str] | None,
        typer.Option("--test-repo", metavar="REPO", help="Hold out just this one. Repeatable."),
    ] = None,
    out: Out = None,
    clone_url: CloneUrl = None,
    workers: Workers = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Learn a SKILL.md from the agent's failures, and measure it on other repositories."""
    from cli import output
    from cli.running import running_flows

    settings = settings_from(home=home, workers=workers, clone_url=clone_url)
    settings.needed_model()
    _check_folder(out)
    with running_flows(settings.home, "solve"):
        from flows.distilling import distill as flow

        study = flow(
            release=release,
            ids=ids,
            test_share=test_share,
            test_repos=test_repos,
            out=out,
            settings=settings,
        )
    output.print_json(study) if as_json else _describe(study)
    raise typer.Exit(0 if study.finished else 1)


def _check_folder(out: Path | None) -> None:
    if out and out.is_file():
        raise UsageError(f"--out cannot be the file {out}. Name a folder.")


def _describe(study: "Study") -> None:
    from collections import Counter

    from bugquarry.text import counted, shorten
    from cli import output

    split, verdicts = study.split, Counter(lesson.verdict for lesson in study.lessons)
    for side, tasks, repos in (
        ("Training", split.train, split.train_repos),
        ("Test", split.test, split.test_repos),
    ):
        output.say(f"{side}: {counted(len(tasks), 'task')} of {shorten(', '.join(repos), 300)}")
    output.say("Lessons: " + (", ".join(f"{n} {v}" for v, n in verdicts.items()) or "none yet"))
    sides = {"without the skill": study.without_skill, "with it": study.with_skill}
    if columns := {name: _measures(side) for name, side in sides.items() if side}:
        rows = zip(_MEASURES, *columns.values(), strict=True)
        output.say()
        output.print_table(["test side", *columns], (row for row in rows if any(row[1:])))
        output.say()
    if not study.finished:
        output.say(f"{study.problem} The same command goes on.")
    elif not study.with_skill:
        output.say("No instruction was learnt, so there is nothing to compare.")
    if study.skill:
        output.say(f"Skill: {study.skill}")


_MEASURES = (
    "submitted",
    "resolved",
    "correctly resolved",
    "right files",
    "right functions",
    "reproduced",
    "cost",
)


def _measures(side: "Side") -> list[object]:
    it = side.score
    rates = (it.correctly_resolved, it.file_localisation, it.function_localisation)
    return [
        it.tasks and f"{it.submitted:,} of {it.tasks:,}",
        it.pass_at.get(1),
        *rates,
        side.reproduction_rate,
        f"${it.cost_usd or 0:.3f} an attempt",
    ]


def trace(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A Cargo package or workspace.")],
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="Such as: cargo test name")
    ],
    functions: Annotated[
        list[str],
        typer.Option("--fn", metavar="FILE:NAME", help="Such as src/lib.rs:parse. Repeatable."),
    ],
    max_calls: Annotated[
        int, typer.Option(min=1, help="How many calls to show, beside those that panic.")
    ] = 200,
    timeout: Annotated[
        float | None, typer.Option(min=0, metavar="SECONDS", help="Stop the command after so long.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run a command on a copy of a Rust project, and show some functions' calls and values."""
    from dataclasses import asdict

    from cli import output
    from solvers.rust.trace import running
    from solvers.rust.trace.cache import work_folder
    from solvers.rust.trace.calls import as_text

    found = running.trace(
        folder, functions, command, work_folder(folder), max_calls=max_calls, timeout=timeout
    )
    output.print_json(asdict(found)) if as_json else output.say(as_text(found))
    if found.status and not found.recorded:
        raise BugquarryError(
            "The command failed before any traced call. If it builds without tracing, "
            "leave out the function that the compiler names."
        )
