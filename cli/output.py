"""Results on stdout, messages on stderr. Mined text is never read as markup or as control codes."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic_core import to_jsonable_python
from rich.console import Console
from rich.table import Table
from rich.text import Text

from bugquarry.secrets import redact
from bugquarry.text import printable

_PIPE_WIDTH = 100_000
COLOURS = {
    "verified": "green",
    "resolved": "green",
    "error": "red",
    "env_failed": "red",
    "failed": "red",
}


def say(text: str = "") -> None:
    print(printable(text))


def complain(message: str) -> None:
    sys.stderr.write(printable(redact(message)) + "\n")  # One write, as workers speak at once.


def print_json(value: Any) -> None:
    plain = to_jsonable_python(value, bytes_mode="hex", inf_nan_mode="null", fallback=str)
    print(json.dumps(json.loads(json.dumps(plain), parse_constant=lambda _: None), indent=2))


def print_table(header: Sequence[str] | None, rows: Iterable[Sequence[Any]]) -> None:
    rows = list(rows)
    table = Table(box=None, show_header=header is not None, pad_edge=False)
    for index, name in enumerate(header or [""] * len(rows[0] if rows else [])):
        numeric = all(type(row[index]) in (int, float) for row in rows)
        table.add_column(_cell(name), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    with console.capture() as captured:
        console.print(table)
    for line in captured.get().splitlines():
        print(line.rstrip())


def print_outcomes(outcomes: Mapping[Any, int]) -> None:
    if outcomes:
        print_table(["outcome", "candidates"], outcomes.items())


def _cell(value: Any) -> Text:
    text = "" if value is None else printable(str(value))
    return Text(text, style=COLOURS.get(text, ""))
