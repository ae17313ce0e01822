"""Results on stdout, messages on stderr. Mined text is never read as markup or as control codes.

Every command imports this module, so it loads Rich and Pydantic only when they are needed.
"""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NoReturn

import typer

from bugquarry.errors import BugquarryError, explained
from bugquarry.text import counted, printable

if TYPE_CHECKING:
    from rich.text import Text

    from warehouse.releases.release_store import Release

_PIPE_WIDTH = 100_000
COLOURS = {
    "verified": "green",
    "resolved": "green",
    "audited": "green",
    "error": "red",
    "env_failed": "red",
    "failed": "red",
}


def say(text: str = "") -> None:
    """Print a line of the result, on stdout."""
    print(printable(text))


def print_message(message: str) -> None:
    """Print a message on stderr, with no secret in it."""
    from bugquarry.secrets import redact

    sys.stderr.write(printable(redact(message)) + "\n")  # One write, as threads report at once.


def exit_with(success: bool) -> NoReturn:
    """End the command with status 0 if it did its work, and else with 1."""
    raise typer.Exit(0 if success else 1)


def exit_with_error(error: BugquarryError | OSError) -> NoReturn:
    """Print an error's cause and remedy, and end the process with the error's status."""
    print_message(explained(error))
    if isinstance(error, BugquarryError):
        sys.exit(error.exit_status)
    sys.exit(1)


def print_json(value: object) -> None:
    """Print a value as JSON. NaN and infinity, which JSON does not have, become null."""
    from pydantic_core import to_jsonable_python

    plain = to_jsonable_python(value, bytes_mode="hex", inf_nan_mode="null", fallback=str)
    finite = json.loads(json.dumps(plain), parse_constant=lambda _: None)
    print(json.dumps(finite, indent=2))


def print_table(header: Sequence[str] | None, rows: Iterable[Sequence[object]]) -> None:
    """Print rows in columns. Cells are wrapped on a terminal, and never in a pipe."""
    from rich.console import Console
    from rich.table import Table

    rows = list(rows)
    names = header or []
    if rows and not header:
        names = [""] * len(rows[0])
    table = Table(box=None, show_header=header is not None, pad_edge=False)
    for index, name in enumerate(names):
        is_numeric = all(type(row[index]) in (int, float) for row in rows)
        table.add_column(_cell(name), justify="right" if is_numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    with console.capture() as captured:
        console.print(table)
    for line in captured.get().splitlines():
        print(line.rstrip())


def print_outcomes(counts: Iterable[tuple[str, int]]) -> None:
    """Print how many candidates have each outcome."""
    rows = list(counts)
    if rows:
        print_table(["outcome", "candidates"], rows)


def describe_release(release: "Release | None") -> str:
    """Return the lines that give a release's version, size and path, and its splits."""
    if not release:
        return "No release yet: no task is verified."
    state = "New release" if release.new else "Release"
    lines = [f"{state} {release.name} with {counted(release.tasks, 'task')}: {release.path}"]
    splits = release.splits
    if splits:
        lines.append(f"{splits.audited:,} of them audited, and {splits.withheld:,} more withheld.")
        lines += [f"  {count:,} not audited for {doubt}" for doubt, count in splits.doubts.items()]
    return "\n".join(lines)


def _cell(value: object) -> "Text":
    from rich.text import Text

    if value is None:
        return Text()
    text = printable(str(value))
    return Text(text, style=COLOURS.get(text, ""))
