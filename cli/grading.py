"""The commands for those who use a release."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bugquarry.errors import InputError, UsageError
from cli.options import AsJson, CloneUrl, Home, OnlyIds, Release, Workers, settings_from

if TYPE_CHECKING:
    from evaluation.metrics import Score
    from flows.grading import Graded

export = typer.Typer(help="Write tasks in another tool's format.", no_args_is_help=True)
_MAX_LISTED = 30


def grade(
    predictions: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Predictions, as SWE-bench takes them.")
    ] = None,
    gold: Annotated[bool, typer.Option("--gold", help="Grade the real fixes.")] = False,
    release: Release = None,
    ids: OnlyIds = None,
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
) -> None:
    """Grade an agent's patches, and write SWE-bench's run report."""
    from cli import output
    from cli.running import running_flows

    if gold == bool(predictions):
        raise UsageError("Give either a file of predictions or --gold.")
    if predictions and not predictions.exists():
        raise InputError(f"{predictions} does not exist. Check the path.")
    if out and (out.is_dir() or (predictions and out.resolve() == predictions.resolve())):
        raise UsageError(f"--out cannot be {out}. Name a file for the report.")
    settings = settings_from(home=home, workers=workers, clone_url=clone_url)
    with running_flows(settings.home, "grade"):
        from flows.grading import grade as flow

        graded = flow(
            predictions,
            release=release,
            ids=ids,
            name=name,
            fresh=fresh,
            out=out,
            settings=settings,
        )
    output.print_json(graded.report) if as_json else _describe(graded)
    raise typer.Exit(0 if graded.finished else 1)


def _describe(graded: "Graded") -> None:
    from bugquarry.text import counted
    from cli import output

    report = graded.report
    notable = [g for g in graded.grades if g.status != "resolved" or g.broken_tests]
    notable.sort(key=lambda grade: grade.status != "error")
    if notable:
        rows = [(g.instance_id, g.status, g.reason) for g in notable[:_MAX_LISTED]]
        output.print_table(["task", "status", "reason"], rows)
        more = len(notable) - _MAX_LISTED
        output.say(f"The grades view has {more:,} more.\n" if more > 0 else "")
    counts = ("resolved", "unresolved", "empty_patch", "error")
    output.say(
        f"{graded.score.model}: {report['submitted_instances']:,} of "
        f"{counted(report['total_instances'], 'task')} submitted; "
        + ", ".join(f"{report[f'{n}_instances']:,} {n.partition('_')[0]}" for n in counts)
        + "."
    )
    _print_score(graded.score)
    if graded.all_runs.runs > 1:
        every = graded.all_runs
        submitted = f"{every.submitted:,} of {every.tasks:,} submitted"
        output.say(f"\nOver this model's {every.runs} runs in this home, with {submitted}:")
        _print_score(every)
    if not graded.finished:
        output.say("Errors and unfinished work count in no rate. The same command goes on.")
    output.say(f"Report: {graded.report_file}")


def _print_score(score: "Score") -> None:
    from cli import output

    judges = f", model-judged by {', '.join(score.judged_by)}" if score.judged_by else ""
    judges += f"; {score.undecided:,} undecided count as wrong" if score.undecided else ""
    correct = score.correctly_resolved
    facts = {
        **{f"pass@{k}": f"{rate} on {rate.tasks:,}" for k, rate in score.pass_at.items()},
        "correctly resolved": correct and f"{correct}{judges}",
        "right files": score.file_localisation,
        "right functions": score.function_localisation,
        "cost": score.cost_usd is not None and f"${score.cost_usd:.3f} an attempt",
        "tokens": score.tokens and f"{score.tokens:,.0f} an attempt",
        "compile errors": ", ".join(f"{n} {group}" for group, n in score.compile_errors.items()),
    }
    if rows := [(f"  {label}", value) for label, value in facts.items() if value]:
        output.print_table(None, rows)


def report(
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="[default: report.html in the home]")
    ] = None,
    release: Release = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Write one HTML page on the tasks, with a leaderboard of what was graded here."""
    from cli import output
    from flows.reporting import write_report

    if out and out.is_dir():
        raise UsageError(f"--out cannot be the folder {out}. Name a file for the page.")
    file = write_report(out, release, settings_from(home=home))
    output.print_json({"path": file}) if as_json else output.say(f"Report: {file}")


@export.command()
def harbor(
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Gets a folder for each task.")],
    release: Release = None,
    ids: OnlyIds = None,
    hosts: Annotated[
        list[str] | None,
        typer.Option("--allow-host", metavar="HOST", help="The agent may reach it. Repeatable."),
    ] = None,
    online: Annotated[
        bool, typer.Option("--online", help="Leave the network open, and the fix within reach.")
    ] = False,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Write Harbor tasks. They are offline, unless a flag says otherwise."""
    import re

    from bugquarry.text import counted
    from cli import output
    from evaluation.harbor import export as export_task
    from verifier.tasks.reading import current_tasks
    from warehouse.dataset import dataset_for

    if out.is_file():
        raise UsageError(f"--out cannot be the file {out}. Name a folder for the tasks.")
    if online and hosts:
        raise UsageError("Give either --online or --allow-host.")
    if odd := [host for host in hosts or [] if not re.fullmatch(r"(\*\.)?[\w.-]+", host)]:
        raise UsageError(f"--allow-host cannot be {odd[0]}. Give a name, with no scheme or port.")
    settings = settings_from(home=home)
    dataset = dataset_for(release, settings)
    folders, local = [], 0
    for task in current_tasks(dataset, dataset.chosen(ids)):
        folders.append(export_task(task, out, settings, hosts or [], online=online))
        local += task.image.startswith("bugquarry/")
    if local:
        remedy = "`bugquarry images build` where Harbor runs, or `images push` and export again"
        output.complain(f"{counted(local, 'task')} name an image in no registry. Run {remedy}.")
    if as_json:
        output.print_json(folders)
    else:
        output.say(f"Wrote {counted(len(folders), 'task')} to {out}.")
