"""`bugquarry winbench`: the Windows API benchmark."""

from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bugquarry.errors import UsageError
from cli import output
from cli.options import AsJson, Home, Quiet, Verbose, Workers, settings_from
from cli.running import running_flows

if TYPE_CHECKING:
    from winbench.checking import Checked
    from winbench.collecting import Collected
    from winbench.evaluating import Evaluation

app = typer.Typer(help="Measure and teach Rust for the Windows API.", no_args_is_help=True)


class SplitChoice(StrEnum):
    ALL = "all"
    TRAIN = "train"
    HELD_OUT = "held-out"


Folders = Annotated[
    list[Path] | None, typer.Option("--tasks", metavar="FOLDER", help="More tasks. Repeatable.")
]
General = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Add HumanEvalPack's Rust problems.")
]
Names = Annotated[
    list[str] | None, typer.Option("--task", metavar="NAME", help="Only this task. Repeatable.")
]
Samples = Annotated[int, typer.Option(min=1, max=1000, help="Solutions for each task.")]
Temperature = Annotated[
    float | None, typer.Option(min=0, max=2, help="[default: 0 for one sample, else 0.8]")
]
MaxTokens = Annotated[
    int | None, typer.Option(min=1, help="Of a reply. [default: reply_tokens, or 1024 locally]")
]
MaxLints = Annotated[int, typer.Option(min=0, help="The warnings that a clean solution may have.")]


@app.command()
def check(
    folders: Folders = None,
    general: General = None,
    names: Names = None,
    workers: Workers = None,
    home: Home = None,
    as_json: AsJson = False,
    verbose: Verbose = False,
    quiet: Quiet = False,
) -> None:
    """Prove that each task's reference passes, and that its wrong solution fails."""
    settings = settings_from(home=home, workers=workers)
    with running_flows(settings.home, "winbench", verbose=verbose, quiet=quiet):
        from flows.winbench.checking import check as flow

        checks = flow(folders=folders, general=general, names=names, settings=settings)
    failed = [check for check in checks if not (check.reference_passes and check.wrong_fails)]
    if as_json:
        output.print_json(checks)
    else:
        for failure in failed:
            output.say(f"{failure.task}: {failure.reason}\n{failure.log}".strip() + "\n")
        _print_checks_by_group(checks)
    output.exit_with(not failed)


@app.command("eval")
def evaluate(
    local: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="A Hugging Face model or folder, not BUGQUARRY_MODEL."),
    ] = None,
    adapter: Annotated[Path | None, typer.Option(metavar="FOLDER", help="From tune.")] = None,
    split: Annotated[
        SplitChoice | None, typer.Option(help="[default: held-out with --adapter, else all]")
    ] = None,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Begin a new run, and use no earlier reply.")
    ] = False,
    samples: Samples = 1,
    temperature: Temperature = None,
    max_tokens: MaxTokens = None,
    max_lints: MaxLints = 0,
    folders: Folders = None,
    general: General = None,
    names: Names = None,
    workers: Workers = None,
    home: Home = None,
    as_json: AsJson = False,
    verbose: Verbose = False,
    quiet: Quiet = False,
) -> None:
    """Give a model's compile rate, share within the lint threshold, and pass@k."""
    from winbench.writers import Sampling, check_extra

    settings = settings_from(home=home, workers=workers)
    if local:
        check_extra()
    else:
        settings.needed_model()
    sampling = Sampling(
        samples=samples, temperature=temperature, max_tokens=max_tokens, max_lints=max_lints
    )
    with running_flows(settings.home, "winbench", verbose=verbose, quiet=quiet):
        from flows.winbench.evaluating import evaluate as flow

        evaluation = flow(
            local=local,
            adapter=adapter,
            split=split.value if split else None,
            fresh=fresh,
            sampling=sampling,
            folders=folders,
            general=general,
            names=names,
            settings=settings,
        )
    if as_json:
        output.print_json(evaluation)
        return
    _print_scores({evaluation.model: evaluation})
    if evaluation.reused:
        output.say(f"Replies kept from an earlier run: {evaluation.reused:,}. --fresh asks again.")


@app.command()
def collect(
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="[default: winbench/data.jsonl in the home]")
    ] = None,
    references: Annotated[
        bool, typer.Option("--references", help="Take the tasks' own solutions, with no model.")
    ] = False,
    max_lints: MaxLints = 0,
    folders: Folders = None,
    names: Names = None,
    workers: Workers = None,
    home: Home = None,
    as_json: AsJson = False,
    verbose: Verbose = False,
    quiet: Quiet = False,
) -> None:
    """Have an agent solve the training split, and keep what passes as a chat data set."""
    if out and out.is_dir():
        raise UsageError(f"--out cannot be the folder {out}. Name a file for the data set.")
    settings = settings_from(home=home, workers=workers)
    with running_flows(settings.home, "winbench", verbose=verbose, quiet=quiet):
        from flows.winbench.collecting import collect as flow

        collected = flow(
            out=out,
            references=references,
            max_lints=max_lints,
            folders=folders,
            names=names,
            settings=settings,
        )
    if as_json:
        output.print_json(collected)
    else:
        _print_collected(collected)
    output.exit_with(bool(collected.solutions))


@app.command()
def tune(
    model: Annotated[str, typer.Argument(help="A Hugging Face model's name, or its folder.")],
    data: Annotated[Path | None, typer.Option(metavar="FILE", help="From collect.")] = None,
    epochs: Annotated[int, typer.Option(min=1, help="Passes over the solutions.")] = 3,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="[default: a new winbench/study* in the home]"),
    ] = None,
    samples: Samples = 1,
    temperature: Temperature = None,
    max_tokens: MaxTokens = None,
    max_lints: MaxLints = 0,
    folders: Folders = None,
    general: General = None,
    names: Names = None,
    workers: Workers = None,
    home: Home = None,
    as_json: AsJson = False,
    verbose: Verbose = False,
    quiet: Quiet = False,
) -> None:
    """Train a LoRA adapter on verified solutions, and evaluate before and after."""
    from winbench.writers import Sampling, check_extra

    check_extra()
    settings = settings_from(home=home, workers=workers)
    sampling = Sampling(
        samples=samples, temperature=temperature, max_tokens=max_tokens, max_lints=max_lints
    )
    with running_flows(settings.home, "winbench", verbose=verbose, quiet=quiet):
        from flows.winbench.study import study as flow

        study = flow(
            model,
            data=data,
            epochs=epochs,
            out=out,
            sampling=sampling,
            folders=folders,
            general=general,
            names=names,
            settings=settings,
        )
    if as_json:
        output.print_json(study)
        return
    _print_collected(study.data)
    losses = ", ".join(f"{loss:.3f}" for loss in study.training.losses)
    output.say(f"Loss by epoch, on the {study.training.device}: {losses}")
    output.say(f"Adapter: {study.training.adapter}\n")
    _print_scores({"before": study.before, "after": study.after})


def _print_checks_by_group(checks: "list[Checked]") -> None:
    tasks = Counter(check.group for check in checks)
    passing = Counter(check.group for check in checks if check.reference_passes)
    failing = Counter(check.group for check in checks if check.wrong_fails)
    rows = [(group, tasks[group], passing[group], failing[group]) for group in tasks]
    output.print_table(["group", "tasks", "reference passes", "wrong one fails"], rows)


def _print_collected(collected: "Collected") -> None:
    for task, reason in collected.unsolved.items():
        output.say(f"{task} is left out, as {reason}.")
    counts = ", ".join(f"{count} from {source}" for source, count in collected.solutions.items())
    output.say(f"Verified solutions in {collected.file}: {counts or 'none'}.")


def _print_scores(columns: "dict[str, Evaluation]") -> None:
    """Print evaluations side by side. Each group of tasks has a row for each measure."""
    rows: list[tuple[object, ...]] = []
    groups_by_column = [evaluation.groups for evaluation in columns.values()]
    for scores in zip(*groups_by_column, strict=True):
        label = (scores[0].group, scores[0].tasks)
        rows.append((*label, "compiles", *(score.compiles for score in scores)))
        within_lints = [score.within_lints for score in scores]
        rows.append((*label, "within the lint threshold", *within_lints))
        for k in scores[0].pass_at:
            rows.append((*label, f"pass@{k}", *(score.pass_at[k] for score in scores)))
    output.print_table(["group", "tasks", "measure", *columns], rows)
    for name, evaluation in columns.items():
        if evaluation.cut_off:
            remedy = "--max-tokens allows longer ones."
            output.say(f"Replies cut off ({name}): {evaluation.cut_off:,}. {remedy}")
