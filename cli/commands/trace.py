"""`bugquarry trace`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from bugquarry.errors import BugquarryError
from cli import output
from cli.options import AsJson


def trace(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A Cargo package or workspace.")],
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="Such as: cargo test name")
    ],
    functions: Annotated[
        list[str],
        typer.Option("--fn", metavar="FILE:NAME", help="Such as src/lib.rs:parse. Repeatable."),
    ],
    max_calls: Annotated[
        int, typer.Option(min=1, help="How many calls to show, beside those that panic.")
    ] = 200,
    timeout: Annotated[
        float | None, typer.Option(min=0, metavar="SECONDS", help="Stop the command after so long.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run a command on a copy of a Rust project, and show some functions' calls and values."""
    from solvers.rust.trace import running
    from solvers.rust.trace.cache import work_folder
    from solvers.rust.trace.calls import as_text

    result = running.trace(
        folder, functions, command, work_folder(folder), max_calls=max_calls, timeout=timeout
    )
    if as_json:
        output.print_json(asdict(result))
    else:
        output.say(as_text(result))
    if result.status and not result.recorded:
        raise BugquarryError(
            "The command failed before any traced call. If it builds without tracing, "
            "leave out the function that the compiler names."
        )
