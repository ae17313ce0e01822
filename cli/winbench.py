"""The commands of the Windows API benchmark."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bugquarry.errors import UsageError
from cli.options import AsJson, Home, Workers, settings_from

if TYPE_CHECKING:
    from flows.winbench.collecting import Collected
    from flows.winbench.evaluating import Evaluation

app = typer.Typer(help="Measure and teach Rust for the Windows API.", no_args_is_help=True)


class Split(StrEnum):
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
) -> None:
    """Prove that each task's reference passes, and that its wrong solution fails."""
    from cli import output
    from cli.running import running_flows

    settings = settings_from(home=home, workers=workers)
    with running_flows(settings.home, "winbench"):
        from flows.winbench.checking import check as flow

        found = flow(folders=folders, general=general, names=names, settings=settings)
    failed = [it for it in found if not (it.reference_passes and it.wrong_fails)]
    if as_json:
        output.print_json(found)
    else:
        for it in failed:
            output.say(f"{it.task}: {it.reason}\n{it.log}".strip() + "\n")
        groups = {it.group: [each for each in found if each.group == it.group] for it in found}
        rows = (
            (name, len(its), sum(i.reference_passes for i in its), sum(i.wrong_fails for i in its))
            for name, its in groups.items()
        )
        output.print_table(["group", "tasks", "reference passes", "wrong one fails"], rows)
    raise typer.Exit(1 if failed else 0)


@app.command("eval")
def evaluate(
    local: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="A Hugging Face model or folder, not BUGQUARRY_MODEL."),
    ] = None,
    adapter: Annotated[Path | None, typer.Option(metavar="FOLDER", help="From tune.")] = None,
    split: Annotated[
        Split | None, typer.Option(help="[default: held-out with --adapter, else all]")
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
) -> None:
    """Give a model's compile rate, share within the lint threshold, and pass@k."""
    from cli import output
    from cli.running import running_flows
    from winbench.writers import Sampling, check_extra

    settings = settings_from(home=home, workers=workers)
    check_extra() if local else settings.needed_model()
    with running_flows(settings.home, "winbench"):
        from flows.winbench.evaluating import evaluate as flow

        found = flow(
            local=local,
            adapter=adapter,
            split=split.value if split else None,
            fresh=fresh,
            sampling=Sampling(
                samples=samples, temperature=temperature, max_tokens=max_tokens, max_lints=max_lints
            ),
            folders=folders,
            general=general,
            names=names,
            settings=settings,
        )
    output.print_json(found) if as_json else _print_scores({found.model: found})
    if found.reused and not as_json:
        output.say(f"Replies kept from an earlier run: {found.reused:,}. --fresh asks again.")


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
) -> None:
    """Have an agent solve the training split, and keep what passes as a chat data set."""
    from cli import output
    from cli.running import running_flows

    if out and out.is_dir():
        raise UsageError(f"--out cannot be the folder {out}. Name a file for the data set.")
    settings = settings_from(home=home, workers=workers)
    with running_flows(settings.home, "winbench"):
        from flows.winbench.collecting import collect as flow

        found = flow(
            out=out,
            references=references,
            max_lints=max_lints,
            folders=folders,
            names=names,
            settings=settings,
        )
    output.print_json(found) if as_json else _print_data(found)
    raise typer.Exit(0 if found.solutions else 1)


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
) -> None:
    """Train a LoRA adapter on verified solutions, and evaluate before and after."""
    from cli import output
    from cli.running import running_flows
    from winbench.writers import Sampling, check_extra

    check_extra()
    settings = settings_from(home=home, workers=workers)
    with running_flows(settings.home, "winbench"):
        from flows.winbench.study import study

        found = study(
            model,
            data=data,
            epochs=epochs,
            out=out,
            sampling=Sampling(
                samples=samples, temperature=temperature, max_tokens=max_tokens, max_lints=max_lints
            ),
            folders=folders,
            general=general,
            names=names,
            settings=settings,
        )
    if as_json:
        return output.print_json(found)
    _print_data(found.data)
    losses = ", ".join(f"{loss:.3f}" for loss in found.training.losses)
    output.say(f"Loss by epoch, on the {found.training.device}: {losses}")
    output.say(f"Adapter: {found.training.adapter}\n")
    return _print_scores({"before": found.before, "after": found.after})


def _print_data(it: "Collected") -> None:
    from cli import output

    for task, reason in it.unsolved.items():
        output.say(f"{task} is left out, as {reason}.")
    counts = ", ".join(f"{count} from {source}" for source, count in it.solutions.items())
    output.say(f"Verified solutions in {it.file}: {counts or 'none'}.")


def _print_scores(columns: "dict[str, Evaluation]") -> None:
    from cli import output

    rows: list[tuple[object, ...]] = []
    for groups in zip(*(each.groups for each in columns.values()), strict=True):
        label = groups[0].group, groups[0].tasks
        rows.append((*label, "compiles", *(it.compiles for it in groups)))
        rows.append((*label, "within the lint threshold", *(it.within_lints for it in groups)))
        rows += (
            (*label, f"pass@{k}", *(it.pass_at[k] for it in groups)) for k in groups[0].pass_at
        )
    output.print_table(["group", "tasks", "measure", *columns], rows)
    for name, it in columns.items():
        if it.cut_off:
            output.say(
                f"Replies cut off ({name}): {it.cut_off:,}. --max-tokens allows longer ones."
            )
