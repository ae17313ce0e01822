"""`bugquarry restore`."""

from typing import Annotated

import typer

from bugquarry.text import counted
from cli import output
from cli.options import AsJson, Home, settings_from


def restore(
    release: Annotated[
        str | None,
        typer.Option(metavar="PATH_OR_URL", help="A release. [default: the home's latest]"),
    ] = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Put a release's tasks back into a warehouse that was lost, or is an old copy."""
    from bugquarry.home import lock_home
    from cli.progress import reporting_progress
    from verifier.tasks import publishing

    settings = settings_from(home=home)
    with reporting_progress(), lock_home(settings.home):
        result = publishing.restore(release, settings)
    if as_json:
        output.print_json(result)
    else:
        tasks = counted(len(result.restored), "task")
        withdrawals = counted(len(result.withdrawn), "withdrawal")
        output.say(f"Restored {tasks} and {withdrawals}.")
