"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bugquarry.errors import UsageError

if TYPE_CHECKING:
    from bugquarry.settings import Settings

Home = Annotated[
    Path | None, typer.Option(metavar="FOLDER", help="Where data lives. [default: .bugquarry]")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Verbose = Annotated[
    bool,
    typer.Option("--verbose", "-v", help="Also show each step, and the logs of builds and tests."),
]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show problems, but no progress.")]
Workers = Annotated[int | None, typer.Option(min=1, help="How many to build at once. [default: 2]")]
CloneUrl = Annotated[
    str | None,
    typer.Option(metavar="TEMPLATE", help="A git mirror's URL or path, with {owner} and {name}."),
]
Release = Annotated[
    str | None, typer.Option(metavar="PATH_OR_URL", help="A release, in place of the home's tasks.")
]
OnlyIds = Annotated[
    list[str] | None, typer.Option("--id", metavar="ID", help="Only this task. Repeatable.")
]
Where = Annotated[
    str | None,
    typer.Option(metavar="SQL", help="Only the tasks that meet this condition on their columns."),
]
TaskIds = Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="Only these tasks.")]
ResultsFolder = Annotated[
    Path | None,
    typer.Option(
        metavar="FOLDER", help="For the results, and to go on from. [default: in the home]"
    ),
]
CandidateId = Annotated[str, typer.Argument(metavar="ID", help="An instance id, or its end.")]


def check_results_folder(out: Path | None) -> None:
    """Raise `UsageError` if `--out` names a file, where a folder is needed."""
    if out and out.is_file():
        raise UsageError(f"--out cannot be the file {out}. Name a folder.")


def narrowed(
    ids: list[str] | None,
    where: str | None,
    release: str | Path | None,
    settings: "Settings",
    *,
    with_withheld: bool = False,
) -> list[str] | None:
    """Return the ids that a command was given, or those that its `--where` leaves."""
    if where is None:
        return ids
    from warehouse.dataset import dataset_for

    return dataset_for(release, settings, with_withheld=with_withheld).chosen(ids, where)


def settings_from(**flags: object) -> "Settings":
    """Return the settings for a command's flags, and send the pipeline's messages to stderr."""
    from bugquarry.progress import reporter
    from bugquarry.settings import load_settings
    from cli.progress import PlainReporter

    reporter.set(PlainReporter())
    return load_settings(**flags)
