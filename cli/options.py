"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from bugquarry.settings import Settings

Home = Annotated[
    Path | None, typer.Option(metavar="FOLDER", help="Where data lives. [default: .bugquarry]")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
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
TaskIds = Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="Only these tasks.")]
CandidateId = Annotated[str, typer.Argument(metavar="ID", help="An instance id, or its end.")]


def settings_from(**flags: Any) -> "Settings":
    """Also routes messages from the work below to the terminal."""
    from bugquarry.progress import reporter
    from bugquarry.settings import load_settings
    from cli.progress import PlainReporter

    reporter.set(PlainReporter())
    return load_settings(**flags)
