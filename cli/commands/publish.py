"""`bugquarry publish`."""

from pathlib import Path
from typing import Annotated

import typer

from cli import output
from cli.options import AsJson, Home, settings_from


def publish(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A release, or an export.")],
    release_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="hf://datasets/OWNER/NAME or s3://BUCKET/PREFIX."),
    ] = None,
    take_over: Annotated[
        bool, typer.Option("--take-over", help="Follow the releases that another home sent there.")
    ] = False,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Send one release to the Hugging Face Hub or to an object store."""
    from verifier.tasks.publishing import send_one

    settings = settings_from(home=home, release_url=release_url)
    sent = send_one(folder, settings, take_over=take_over)
    if as_json:
        output.print_json({"url": settings.release_url, "sent": sent})
    elif sent:
        output.say(f"{folder} is now at {settings.release_url}.")
    else:
        output.say(f"Nothing was sent, as {folder} is at {settings.release_url} already.")
