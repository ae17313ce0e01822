"""`bugquarry report`."""

from pathlib import Path
from typing import Annotated

import typer

from bugquarry.errors import UsageError
from cli import output
from cli.options import AsJson, Home, Release, Where, settings_from


def report(
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="[default: report.html in the home]")
    ] = None,
    release: Release = None,
    where: Where = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Write HTML pages on the tasks, and on the agents that were graded here."""
    from evaluation.report.writing import write_report
    from verifier.tasks.reading import current_facts, tasks_to_read
    from warehouse.dataset import dataset_for

    if out and out.is_dir():
        raise UsageError(f"--out cannot be the folder {out}. Name a file for the page.")
    dataset = dataset_for(release, settings_from(home=home), with_withheld=True)
    facts = current_facts(dataset, dataset.chosen(None, where))
    file = write_report(dataset, facts, tasks_to_read, out)
    if as_json:
        output.print_json({"path": file})
    else:
        output.say(f"Report: {file}")
