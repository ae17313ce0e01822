"""`bugquarry grade`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bugquarry.errors import InputError, UsageError
from bugquarry.text import counted
from cli import output
from cli.options import (
    AsJson,
    CloneUrl,
    Home,
    OnlyIds,
    Quiet,
    Release,
    Verbose,
    Where,
    Workers,
    settings_from,
)
from cli.running import running_flows

if TYPE_CHECKING:
    from bugquarry.records import Grade
    from evaluation.grading_run import Graded
    from evaluation.metrics import Score

_MAX_LISTED = 30


def grade(
    predictions: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Predictions, as SWE-bench takes them.")
    ] = None,
    gold: Annotated[bool, typer.Option("--gold", help="Grade the real fixes.")] = False,
    release: Release = None,
    ids: OnlyIds = None,
    where: Where = None,
    name: Annotated[
        str | None, typer.Option(help="The agent's name, in place of the file's.")
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Reuse no earlier result.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the run report here too.")
    ] = None,
    clone_url: CloneUrl = None,
    workers: Workers = None,
    home: Home = None,
    as_json: AsJson = False,
    verbose: Verbose = False,
    quiet: Quiet = False,
) -> None:
    """Grade an agent's patches, and write SWE-bench's run report."""
    if gold == bool(predictions):
        raise UsageError("Give either a file of predictions or --gold.")
    if predictions and not predictions.exists():
        raise InputError(f"{predictions} does not exist. Check the path.")
    if out and (out.is_dir() or (predictions and out.resolve() == predictions.resolve())):
        raise UsageError(f"--out cannot be {out}. Name a file for the report.")
    settings = settings_from(home=home, workers=workers, clone_url=clone_url)
    with running_flows(settings.home, "grade", verbose=verbose, quiet=quiet):
        from flows.grading import grade as flow

        graded = flow(
            predictions,
            release=release,
            ids=ids,
            where=where,
            name=name,
            fresh=fresh,
            out=out,
            settings=settings,
        )
    if as_json:
        output.print_json(graded.report)
    else:
        _print_result(graded)
    output.exit_with(graded.finished)


def _print_result(graded: "Graded") -> None:
    _print_notable_grades(graded.grades)
    report = graded.report
    output.say(
        f"{graded.score.model}: {report['submitted_instances']:,} of "
        f"{counted(report['total_instances'], 'task')} submitted; "
        f"{report['resolved_instances']:,} resolved, "
        f"{report['unresolved_instances']:,} unresolved, "
        f"{report['empty_patch_instances']:,} empty, "
        f"{report['error_instances']:,} error."
    )
    _print_score(graded.score)
    all_runs = graded.all_runs
    if all_runs.runs > 1:
        submitted = f"{all_runs.submitted:,} of {all_runs.tasks:,} submitted"
        output.say(f"\nOver this model's {all_runs.runs} runs in this home, with {submitted}:")
        _print_score(all_runs)
    if not graded.finished:
        output.say("Errors and unfinished work count in no rate. The same command goes on.")
    output.say(f"Report: {graded.report_file}")


def _print_notable_grades(grades: "list[Grade]") -> None:
    """List the predictions that are not resolved or that break a test, with the errors first."""
    notable = [grade for grade in grades if grade.status != "resolved" or grade.broken_tests]
    if not notable:
        return
    notable.sort(key=lambda grade: grade.status != "error")
    rows = [(grade.instance_id, grade.status, grade.reason) for grade in notable[:_MAX_LISTED]]
    output.print_table(["task", "status", "reason"], rows)
    if len(notable) > _MAX_LISTED:
        output.say(f"The grades view has {len(notable) - _MAX_LISTED:,} more.")
    output.say()


def _print_score(score: "Score") -> None:
    facts: dict[str, object] = {}
    for k, rate in score.pass_at.items():
        facts[f"pass@{k}"] = f"{rate} on {rate.tasks:,}"
    if score.correctly_resolved:
        facts["correctly resolved"] = _describe_correctly_resolved(score)
    facts["right files"] = score.file_localisation
    facts["right functions"] = score.function_localisation
    if score.cost_usd is not None:
        facts["cost"] = f"${score.cost_usd:.3f} an attempt"
    if score.tokens:
        facts["tokens"] = f"{score.tokens:,.0f} an attempt"
    compile_errors = [f"{count} {group}" for group, count in score.compile_errors.items()]
    facts["compile errors"] = ", ".join(compile_errors)
    rows = [(f"  {label}", value) for label, value in facts.items() if value]
    if rows:
        output.print_table(None, rows)


def _describe_correctly_resolved(score: "Score") -> str:
    text = str(score.correctly_resolved)
    if score.judged_by:
        text += f", model-judged by {', '.join(score.judged_by)}"
    if score.undecided:
        text += f"; {score.undecided:,} undecided count as wrong"
    return text
