"""`bugquarry recheck`."""

from typing import Annotated

import typer

from cli import output
from cli.options import (
    AsJson,
    CloneUrl,
    Home,
    Quiet,
    TaskIds,
    Verbose,
    Where,
    Workers,
    narrowed,
    settings_from,
)
from cli.running import running_flows


def recheck(
    ids: TaskIds = None,
    where: Where = None,
    sample: Annotated[
        int | None, typer.Option(min=1, help="How many, longest unproved first. [default: 10]")
    ] = None,
    clone_url: CloneUrl = None,
    workers: Workers = None,
    home: Home = None,
    as_json: AsJson = False,
    verbose: Verbose = False,
    quiet: Quiet = False,
) -> None:
    """Verify released tasks again from their recipes, and withdraw those that fail."""
    settings = settings_from(home=home, workers=workers, clone_url=clone_url, recheck_sample=sample)
    latest = settings.home / "releases" / "latest"
    ids = narrowed(ids, where, latest, settings, with_withheld=True)
    with running_flows(settings.home, "recheck", verbose=verbose, quiet=quiet) as progress:
        from flows.rechecking import recheck_tasks
        from verifier.tasks.publishing import publish

        results = recheck_tasks(ids, settings=settings)
        interrupted = progress.draining.is_set()
        output.print_message(output.describe_release(publish(settings)))
    if as_json:
        output.print_json(results)
    elif results:
        rows = [(result.instance_id, result.outcome, result.reason) for result in results]
        output.print_table(["task", "outcome", "reason"], rows)
    has_error = any(result.outcome == "error" for result in results)
    output.exit_with(not interrupted and not has_error)
