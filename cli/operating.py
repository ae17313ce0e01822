"""The commands that keep new tasks arriving."""

import os
from pathlib import Path
from typing import Annotated

import typer

from bugquarry.errors import UsageError
from cli.options import AsJson, CloneUrl, Home, TaskIds, Workers, settings_from


def discover(
    lists: Annotated[
        list[str],
        typer.Argument(metavar="LIST...", help="A file, a URL, or an awesome list's owner/repo."),
    ],
    clone_url: CloneUrl = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Seed the repository pool from awesome lists or plain lists."""
    from bugquarry.text import counted
    from cli import output
    from miners.discovery import inputs

    done = inputs.discover(lists, settings_from(home=home, clone_url=clone_url))
    if as_json:
        output.print_json(done)
    elif done.listed:
        found = f"{counted(done.listed, 'repo')} listed, {done.new:,} new to the pool"
        output.say(f"{found}. `bugquarry ingest` or `bugquarry serve` looks them up.")
    raise typer.Exit(0 if done.finished else 1)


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
    from bugquarry.text import counted
    from cli import output
    from cli.running import running_flows
    from miners.discovery.inputs import ingest_files

    settings = settings_from(home=home, clone_url=clone_url)
    start, end = parse_time("--since", since), parse_time("--until", until)
    if files and (start or end):
        raise UsageError("--file reads the hour in its name, so it takes no --since or --until.")
    if end and not (start and start < end):
        raise UsageError("--until needs a --since that is earlier.")
    if files:
        done = ingest_files(files, settings)
    else:
        with running_flows(settings.home, "ingest"):
            from flows.ingest import ingest as ingest_flow

            done = ingest_flow(start, end, settings=settings)
    if as_json:
        output.print_json(done)
        raise typer.Exit(0 if done.finished else 1)
    if done.hours:
        rows = [
            (f"{h.hour:%Y-%m-%d %H}h", h.status, h.events, h.merged_prs, h.bad_lines, h.reason)
            for h in done.hours
        ]
        output.print_table(["hour", "status", "events", "merged PRs", "bad lines", ""], rows)
    elif done.finished:
        output.say("No hour is due.")
    if done.looked_up or done.swept:
        output.say(
            f"{counted(done.looked_up, 'repo')} looked up, {done.admitted:,} admitted, "
            f"{done.swept:,} swept; {counted(done.candidates, 'new candidate')}."
        )
    if done.pending:
        output.say(f"To build the {done.pending:,} that wait: bugquarry mine --retry pending")
    raise typer.Exit(0 if done.finished else 1)


def serve(
    port: Annotated[int | None, typer.Option(help="The UI's port. [default: 4200]")] = None,
    clone_url: CloneUrl = None,
    workers: Workers = None,
    home: Home = None,
) -> None:
    """Run the Prefect server, its UI and the schedules, until Ctrl-C."""
    from bugquarry.home import lock_home
    from cli.output import complain
    from flows.runtime import serving
    from miners.discovery.inputs import NO_TOKEN

    settings = settings_from(home=home, workers=workers, clone_url=clone_url, port=port)
    # Each run is a process of its own, which reads its settings afresh.
    flags = {"HOME": settings.home, "WORKERS": workers, "CLONE_URL": clone_url}
    os.environ |= {f"BUGQUARRY_{name}": str(value) for name, value in flags.items() if value}
    if not settings.github_token:
        complain(NO_TOKEN)

    def ready(address: str, login: Path) -> None:
        print(f"The UI is at {address}, and its login is in {login}. Ctrl-C stops.", flush=True)

    with lock_home(settings.home, "serve", wait=False):
        serving.serve(settings, ready)


def restore(
    release: Annotated[
        str | None,
        typer.Option(metavar="PATH_OR_URL", help="A release. [default: the home's latest]"),
    ] = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Put a release's tasks back into a warehouse that was lost, or is an old copy."""
    from bugquarry.home import lock_home
    from bugquarry.text import counted
    from cli import output
    from cli.progress import reporting_progress
    from verifier.tasks import publishing

    settings = settings_from(home=home)
    with reporting_progress(), lock_home(settings.home):
        done = publishing.restore(release, settings)
    if as_json:
        output.print_json(done)
    else:
        restored = counted(len(done.restored), "task")
        output.say(f"Restored {restored} and {counted(len(done.withdrawn), 'withdrawal')}.")


def recheck(
    ids: TaskIds = None,
    sample: Annotated[
        int | None, typer.Option(min=1, help="How many, longest unproved first. [default: 10]")
    ] = None,
    clone_url: CloneUrl = None,
    workers: Workers = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Verify released tasks again from their recipes, and withdraw those that fail."""
    from cli import output
    from cli.mining import describe_release
    from cli.running import running_flows

    settings = settings_from(home=home, workers=workers, clone_url=clone_url, recheck_sample=sample)
    with running_flows(settings.home, "recheck"):
        from bugquarry.progress import reporter
        from flows.rechecking import recheck_tasks
        from verifier.tasks.publishing import publish

        results = recheck_tasks(ids, settings=settings)
        stopped = reporter.get().draining.is_set()
        output.complain(describe_release(publish(settings)))
    if as_json:
        output.print_json(results)
    elif results:
        rows = [(each.instance_id, each.outcome, each.reason) for each in results]
        output.print_table(["task", "outcome", "reason"], rows)
    raise typer.Exit(1 if stopped or any(each.outcome == "error" for each in results) else 0)
