"""`bugquarry serve`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from cli import output
from cli.options import CloneUrl, Home, Workers, settings_from


def serve(
    port: Annotated[int | None, typer.Option(help="The UI's port. [default: 4200]")] = None,
    clone_url: CloneUrl = None,
    workers: Workers = None,
    home: Home = None,
) -> None:
    """Run the Prefect server, its UI and the schedules, until Ctrl-C."""
    from bugquarry.home import lock_home
    from flows import serving
    from miners.discovery.inputs import NO_TOKEN

    settings = settings_from(home=home, workers=workers, clone_url=clone_url, port=port)
    # Each run is a process of its own, which reads its settings afresh.
    os.environ["BUGQUARRY_HOME"] = str(settings.home)
    if workers:
        os.environ["BUGQUARRY_WORKERS"] = str(workers)
    if clone_url:
        os.environ["BUGQUARRY_CLONE_URL"] = clone_url
    if not settings.github_token:
        output.print_message(NO_TOKEN)
    with lock_home(settings.home, "serve", wait=False):
        serving.serve(settings, ready=_print_address)


def _print_address(address: str, login_file: Path) -> None:
    print(f"The UI is at {address}, and its login is in {login_file}. Ctrl-C stops.", flush=True)
