"""`bugquarry audit`."""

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


def audit(
    ids: TaskIds = None,
    where: Where = None,
    clone_url: CloneUrl = None,
    workers: Workers = None,
    home: Home = None,
    as_json: AsJson = False,
    verbose: Verbose = False,
    quiet: Quiet = False,
) -> None:
    """Audit stored tasks for fairness and strength, repair them, and publish a release."""
    settings = settings_from(home=home, workers=workers, clone_url=clone_url)
    ids = narrowed(ids, where, None, settings, with_withheld=True)
    with running_flows(settings.home, verbose=verbose, quiet=quiet) as progress:
        from flows.auditing import audit_tasks
        from verifier.tasks.publishing import publish

        results = audit_tasks(ids, settings=settings)
        interrupted = progress.draining.is_set()
        output.print_message(output.describe_release(publish(settings)))
    if as_json:
        output.print_json(results)
    elif results:
        rows = [
            (each.instance_id, each.split, each.test_strength, ", ".join(each.repairs), each.reason)
            for each in results
        ]
        output.print_table(["task", "split", "strength", "repairs", "reason"], rows)
    has_error = any(result.split == "error" for result in results)
    output.exit_with(not interrupted and not has_error)
