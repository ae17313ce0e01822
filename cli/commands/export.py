"""`bugquarry export`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from bugquarry.errors import UsageError
from bugquarry.text import counted
from cli import output
from cli.options import (
    AsJson,
    Home,
    OnlyIds,
    Release,
    Where,
    settings_from,
)

app = typer.Typer(help="Write tasks as a release, or for Harbor.", no_args_is_help=True)


@app.command()
def release(
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="A new folder for the release.")],
    releases: Annotated[
        list[str] | None,
        typer.Option(
            "--release",
            metavar="PATH_OR_URL",
            help="A release to take tasks from. Repeatable. [default: the home's tasks]",
        ),
    ] = None,
    ids: OnlyIds = None,
    where: Where = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Write a whole release: a part of another, or several merged."""
    from verifier.tasks.publishing import as_released
    from warehouse.dataset import dataset_for
    from warehouse.exporting import export_release

    settings = settings_from(home=home)
    sources = [dataset_for(each, settings) for each in releases or [""]]
    exported = export_release(sources, out, ids=ids, where=where, up_to_date=as_released)
    if as_json:
        output.print_json(exported)
    else:
        output.say(output.describe_release(exported))


@app.command()
def harbor(
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Gets a folder for each task.")],
    release: Release = None,
    ids: OnlyIds = None,
    where: Where = None,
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
    from evaluation.harbor import export as export_task
    from verifier.tasks.reading import current_tasks
    from warehouse.dataset import dataset_for

    hosts = hosts or []
    if out.is_file():
        raise UsageError(f"--out cannot be the file {out}. Name a folder for the tasks.")
    if online and hosts:
        raise UsageError("Give either --online or --allow-host.")
    for host in hosts:
        if not re.fullmatch(r"(\*\.)?[\w.-]+", host):
            raise UsageError(f"--allow-host cannot be {host}. Give a name, with no scheme or port.")
    settings = settings_from(home=home)
    dataset = dataset_for(release, settings)
    folders = []
    with_local_image = 0
    for task in current_tasks(dataset, dataset.chosen(ids, where)):
        folders.append(export_task(task, out, settings, hosts, online=online))
        if task.image.startswith("bugquarry/"):
            with_local_image += 1
    if with_local_image:
        tasks = counted(with_local_image, "task")
        remedy = "`bugquarry images build` where Harbor runs, or `images push` and export again"
        output.print_message(f"For {tasks}, the image is in no registry. Run {remedy}.")
    if as_json:
        output.print_json(folders)
    else:
        output.say(f"Wrote {counted(len(folders), 'task')} to {out}.")
