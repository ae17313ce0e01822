"""`bugquarry distill`."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from bugquarry.text import counted, shorten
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
    from solvers.skills.study import AgentResult, Study


def distill(
    release: Release = None,
    ids: OnlyIds = None,
    where: Where = None,
    test_share: Annotated[
        float, typer.Option(min=0.01, max=0.99, help="About this share of the tasks is held out.")
    ] = 0.3,
    test_repos: Annotated[
        list[str] | None,
        typer.Option("--test-repo", metavar="REPO", help="Hold out just this one. Repeatable."),
    ] = None,
    out: ResultsFolder = None,
    clone_url: CloneUrl = None,
    workers: Workers = None,
    home: Home = None,
    as_json: AsJson = False,
    verbose: Verbose = False,
    quiet: Quiet = False,
) -> None:
    """Learn a SKILL.md from the agent's failures, and measure it on other repositories."""
    settings = settings_from(home=home, workers=workers, clone_url=clone_url)
    settings.needed_model()
    check_results_folder(out)
    with running_flows(settings.home, "solve", verbose=verbose, quiet=quiet):
        from flows.distilling import distill as flow

        study = flow(
            release=release,
            ids=ids,
            where=where,
            test_share=test_share,
            test_repos=test_repos,
            out=out,
            settings=settings,
        )
    if as_json:
        output.print_json(study)
    else:
        _print_study(study)
    output.exit_with(study.finished)


def _print_study(study: "Study") -> None:
    _print_split("Training", len(study.split.train), study.split.train_repos)
    _print_split("Test", len(study.split.test), study.split.test_repos)
    verdicts = Counter(lesson.verdict for lesson in study.lessons)
    lessons = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
    output.say(f"Lessons: {lessons or 'none yet'}")
    _print_comparison(study)
    if not study.finished:
        output.say(f"{study.problem} The same command goes on.")
    elif not study.with_skill:
        output.say("No instruction was learnt, so there is nothing to compare.")
    if study.skill:
        output.say(f"Skill: {study.skill}")


def _print_split(name: str, tasks: int, repos: list[str]) -> None:
    output.say(f"{name}: {counted(tasks, 'task')} of {shorten(', '.join(repos), 300)}")


def _print_comparison(study: "Study") -> None:
    """Print the agent's results on the held-out tasks, without the skill and with it."""
    columns = {}
    if study.without_skill:
        columns["without the skill"] = _measures(study.without_skill)
    if study.with_skill:
        columns["with it"] = _measures(study.with_skill)
    if not columns:
        return
    rows = []
    for measure in next(iter(columns.values())):
        values = [column[measure] for column in columns.values()]
        if any(values):
            rows.append((measure, *values))
    output.say()
    output.print_table(["test side", *columns], rows)
    output.say()


def _measures(result: "AgentResult") -> dict[str, object]:
    score = result.score
    return {
        "submitted": f"{score.submitted:,} of {score.tasks:,}" if score.tasks else None,
        "resolved": score.pass_at.get(1),
        "correctly resolved": score.correctly_resolved,
        "right files": score.file_localisation,
        "right functions": score.function_localisation,
        "reproduced": result.reproduction_rate,
        "cost": f"${score.cost_usd or 0:.3f} an attempt",
    }
