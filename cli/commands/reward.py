"""`bugquarry reward`."""

from pathlib import Path
from typing import Annotated

import typer

from cli import output
from cli.options import AsJson, CloneUrl, Home, Quiet, Release, Verbose, settings_from

_FIELDS = {
    "graded_reward",
    "status",
    "reason",
    "failed_tests",
    "broken_tests",
    "compile_errors",
    "seconds",
}


def reward(
    name: Annotated[str, typer.Argument(metavar="ID", help="The task.")],
    files: Annotated[list[Path], typer.Argument(metavar="PATCH...", help="One diff a file.")],
    warm: Annotated[bool, typer.Option("--warm", help="Faster in Python, but less exact.")] = False,
    release: Release = None,
    clone_url: CloneUrl = None,
    home: Home = None,
    as_json: AsJson = False,
    verbose: Verbose = False,
    quiet: Quiet = False,
) -> None:
    """Grade many patches for one task, as a reward for training. Nothing is stored."""
    from bugquarry.tables import MAX_MEGABYTES
    from bugquarry.user_files import read_text
    from cli.progress import showing_progress
    from flows.rewards import reward as grade_all

    settings = settings_from(home=home, clone_url=clone_url)
    patches = [read_text(file, MAX_MEGABYTES) for file in files]
    with showing_progress(verbose=verbose, quiet=quiet):
        grades = grade_all(name, patches, release=release, warm=warm, settings=settings)
    rows = [
        {"file": str(file), "reward": int(grade.status == "resolved")}
        | grade.model_dump(include=_FIELDS)
        for file, grade in zip(files, grades, strict=True)
    ]
    if as_json:
        output.print_json(rows)
    else:
        columns = ["file", "reward", "graded_reward", "status", "reason"]
        output.print_table(columns, [[row[column] for column in columns] for row in rows])
