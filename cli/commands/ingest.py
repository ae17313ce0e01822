"""`bugquarry ingest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bugquarry.errors import UsageError
from bugquarry.text import counted
from cli import output
from cli.options import AsJson, CloneUrl, Home, settings_from
from cli.running import running_flows

if TYPE_CHECKING:
    from miners.discovery.inputs import Ingestion


def ingest(
    files: Annotated[
        list[Path] | None,
        typer.Option("--file", help="Read a downloaded hour, and contact nobody. Repeatable."),
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Backfill from this day or hour (UTC).")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Backfill up to this day or hour.")
    ] = None,
    clone_url: CloneUrl = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Read the GH Archive hours not yet read, look repositories up, and sweep them for fixes."""
    from bugquarry.clock import parse_time
    from miners.discovery.inputs import ingest_files

    settings = settings_from(home=home, clone_url=clone_url)
    start = parse_time("--since", since)
    end = parse_time("--until", until)
    if files and (start or end):
        raise UsageError("--file reads the hour in its name, so it takes no --since or --until.")
    if end and not (start and start < end):
        raise UsageError("--until needs a --since that is earlier.")
    if files:
        result = ingest_files(files, settings)
    else:
        with running_flows(settings.home, "ingest"):
            from flows.ingest import ingest as flow

            result = flow(start, end, settings=settings)
    if as_json:
        output.print_json(result)
    else:
        _print_result(result)
    output.exit_with(result.finished)


def _print_result(result: "Ingestion") -> None:
    rows = []
    for hour in result.hours:
        name = f"{hour.hour:%Y-%m-%d %H}h"
        rows.append((name, hour.status, hour.events, hour.merged_prs, hour.bad_lines, hour.reason))
    if rows:
        output.print_table(["hour", "status", "events", "merged PRs", "bad lines", ""], rows)
    elif result.finished:
        output.say("No hour is due.")
    if result.looked_up or result.swept:
        output.say(
            f"{counted(result.looked_up, 'repo')} looked up, {result.admitted:,} admitted, "
            f"{result.swept:,} swept; {counted(result.candidates, 'new candidate')}."
        )
    if result.pending:
        output.say(f"To build the {result.pending:,} that wait: bugquarry mine --retry pending")
