"""`bugquarry discover`."""

from typing import Annotated

import typer

from bugquarry.text import counted
from cli import output
from cli.options import AsJson, CloneUrl, Home, settings_from


def discover(
    lists: Annotated[
        list[str],
        typer.Argument(metavar="LIST...", help="A file, a URL, or an awesome list's owner/repo."),
    ],
    clone_url: CloneUrl = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Seed the repository pool from awesome lists or plain lists."""
    from miners.discovery import inputs

    result = inputs.discover(lists, settings_from(home=home, clone_url=clone_url))
    if as_json:
        output.print_json(result)
    elif result.listed:
        found = f"{counted(result.listed, 'repo')} listed, {result.new:,} new to the pool"
        output.say(f"{found}. `bugquarry ingest` or `bugquarry serve` looks them up.")
    output.exit_with(result.finished)
