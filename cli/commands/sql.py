"""`bugquarry sql`."""

from typing import Annotated

import typer

from cli import output
from cli.options import AsJson, Home, settings_from


def sql(
    query: Annotated[
        str, typer.Argument(help="Such as: FROM candidates. SHOW TABLES lists the views.")
    ],
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Run a read-only SQL query on the warehouse."""
    from warehouse.queries import ask

    columns, rows = ask(settings_from(home=home).home, query)
    if as_json:
        names = _unique_names(columns)
        output.print_json([dict(zip(names, row, strict=True)) for row in rows])
    else:
        output.print_table(columns, rows)


def _unique_names(columns: list[str]) -> list[str]:
    """Return the names, with a number after each repeat: a JSON object holds a key only once."""
    names: list[str] = []
    for column in columns:
        name = column
        number = 0
        while name in names or (number and name in columns):
            number += 1
            name = f"{column}_{number}"
        names.append(name)
    return names
