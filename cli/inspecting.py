"""The commands that only look."""

from typing import Annotated

import typer

from cli.mining import describe_release
from cli.options import AsJson, CandidateId, Home, settings_from

_LOG_LINES = 25


def status(home: Home = None, as_json: AsJson = False) -> None:
    """Show the funnel: how many candidates ended where."""
    from bugquarry.text import counted
    from cli import output
    from warehouse import discovery, queries
    from warehouse.database import kept_open
    from warehouse.releases import release_store

    folder = settings_from(home=home).home
    with kept_open(folder):
        funnel, release = queries.funnel(folder), release_store.latest(folder)
        pool, hours = discovery.pool_sizes(folder), discovery.hours(folder)
    last = next((hour for hour in reversed(hours) if hour.events), None)
    if as_json:
        output.print_json(
            funnel.model_dump() | {"release": release, "pool": pool, "last_hour": last}
        )
        return
    if pool.keys() - {"named"}:
        output.say(f"Repositories: {', '.join(f'{n:,} {status}' for status, n in pool.items())}.")
    if last:
        output.say(
            f"GH Archive: {counted(len(hours), 'hour')}, read up to {last.hour:%Y-%m-%d %H}h."
        )
    if release and release.tasks and not funnel.candidates:
        output.say(describe_release(release))
        output.say("The warehouse is empty. To put those tasks back, run `bugquarry restore`.")
    elif not funnel.candidates:
        output.say(f"Nothing is mined in {folder} yet. Run `bugquarry mine SOURCE`.")
        if (folder / "demo").is_dir():
            output.say(f"For the demo's results, add --home {folder / 'demo'}")
    else:
        output.print_outcomes(funnel.outcomes)
        output.say(
            f"{counted(funnel.candidates, 'candidate')} from {counted(funnel.repos, 'repo')}, "
            f"{counted(funnel.env_built, 'environment')} built, {counted(funnel.tasks, 'task')}; "
            f"{funnel.seconds / 60:,.0f} min of work, ${funnel.cost_usd:,.2f} spent."
        )
        unpublished = funnel.tasks and not release
        advice = "No release yet. Run `bugquarry release`."
        output.say(advice if unpublished else describe_release(release))


def show(
    name: CandidateId,
    full: Annotated[bool, typer.Option("--full", help="Print whole logs, not their ends.")] = False,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Tell one candidate's story, with its logs."""
    from cli import output
    from warehouse.queries import result_of

    result = result_of(settings_from(home=home).home, name)
    candidate, task = result.candidate, result.task
    if as_json:
        output.print_json(candidate.model_dump() | result.model_dump(exclude={"candidate"}))
        return
    facts = {
        "id": candidate.instance_id,
        "outcome": candidate.outcome,
        "reason": candidate.reason,
        "repo": candidate.repo,
        "issues": ", ".join(f"#{number}" for number in candidate.issue_numbers),
        "base": candidate.base_commit,
        "fix": candidate.fix_commit,
        "merged": candidate.merged_at and f"{candidate.merged_at:%Y-%m-%d}",
        "took": candidate.seconds and f"{candidate.seconds:.0f} s",
        "cost": candidate.cost_usd and f"${candidate.cost_usd:.4f}",
        "track": task and " / ".join(filter(None, (task.track, task.category))),
        "image": task and task.image,
        "fail-to-pass": task and "\n".join(task.FAIL_TO_PASS),
        "tests from": task and task.test_origin,
        "flags": task and ", ".join(task.flags),
        "repairs": task and ", ".join(task.repairs),
        "interface": task and "\n".join(task.interface),
        "strength": task and task.test_strength is not None and f"{task.test_strength:.0%}",
        "flaky": "\n".join(candidate.flaky_tests),
    }
    output.print_table(None, [(label, value) for label, value in facts.items() if value])
    if result.judgements:
        output.say()
        rows = [
            (j.question, j.answer or "undecided", j.judged_by, j.reason) for j in result.judgements
        ]
        output.print_table(["question", "answer", "by", "reason"], rows)
    output.say(f"\n{candidate.problem_statement}")
    for entry in result.logs:
        lines = entry.text.strip().splitlines()
        if not full and (hidden := len(lines) - _LOG_LINES) > 1:
            lines[1 : hidden + 1] = [f"[{hidden} more lines with --full]"]
        output.say("\n  ".join([f"\n== {entry.step}", *lines]))


def sql(
    query: Annotated[
        str, typer.Argument(help="Such as: FROM candidates. SHOW TABLES lists the views.")
    ],
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Run a read-only SQL query on the warehouse."""
    from cli import output
    from warehouse.queries import ask

    columns, rows = ask(settings_from(home=home).home, query)
    if as_json:
        names = _distinct(columns)
        output.print_json([dict(zip(names, row, strict=True)) for row in rows])
    else:
        output.print_table(columns, rows)


def _distinct(columns: list[str]) -> list[str]:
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


def doctor(
    call: Annotated[
        bool,
        typer.Option(
            "--call", help="Also pay for a small tool call and a structured reply of the model's."
        ),
    ] = False,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Check git, Docker, the disk, the token and the model, and say how to mend each."""
    from cli import output
    from cli.checks import run_checks

    checks = run_checks(settings_from(home=home), call=call)
    if as_json:
        output.print_json(checks)
    else:
        output.print_table(None, [("ok" if c.ok else "failed", c.name, c.detail) for c in checks])
    raise typer.Exit(0 if all(check.ok for check in checks) else 1)
