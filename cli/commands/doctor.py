"""`bugquarry doctor`."""

from typing import Annotated

import typer

from cli import output
from cli.options import AsJson, Home, settings_from


def doctor(
    call: Annotated[
        bool,
        typer.Option(
            "--call", help="Also pay for two small model calls: a tool call and a structured reply."
        ),
    ] = False,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Check git, Docker, the disk, the token and the model, and say how to fix each problem."""
    from cli.checks import run_checks

    checks = run_checks(settings_from(home=home), call=call)
    if as_json:
        output.print_json(checks)
    else:
        rows = [("ok" if check.ok else "failed", check.name, check.detail) for check in checks]
        output.print_table(None, rows)
    output.exit_with(all(check.ok for check in checks))
