"""`bugquarry status`."""

from typing import TYPE_CHECKING

from bugquarry.text import counted
from cli import output
from cli.options import AsJson, Home, settings_from

if TYPE_CHECKING:
    from bugquarry.alarms import Problem
    from bugquarry.home import RunningWork
    from bugquarry.records import Repo
    from warehouse.queries import Funnel
    from warehouse.releases import release_store

_MAX_REFUSED = 5
_TITLES = {"run": "building"}


def status(home: Home = None, as_json: AsJson = False) -> None:
    """Show the funnel: how many candidates ended where, what runs, and what needs a person."""
    from bugquarry.home import work_in
    from warehouse import discovery, health, queries
    from warehouse.database import one_connection
    from warehouse.releases import release_store

    settings = settings_from(home=home)
    home = settings.home
    running = [each for each in work_in(home) if each.is_alive]
    with one_connection(home):
        funnel = queries.funnel(home)
        release = release_store.latest(home)
        pool = discovery.pool_sizes(home)
        hours = discovery.hours(home)
        refused = discovery.refused_from_lists(home)
        problems = health.problems(settings)
    last_hour = next((hour for hour in reversed(hours) if hour.events), None)
    if as_json:
        more = {"release": release, "pool": pool, "last_hour": last_hour}
        work = [each.model_dump(exclude={"is_alive"}) for each in running]
        output.print_json(funnel.model_dump() | more | {"running": work, "health": problems})
        return
    if pool.keys() - {"named"}:
        counts = ", ".join(f"{count:,} {status}" for status, count in pool.items())
        output.say(f"Repositories: {counts}.")
        _print_refused(refused)
    if last_hour:
        latest = f"{last_hour.hour:%Y-%m-%d %H}h"
        output.say(f"GH Archive: {counted(len(hours), 'hour')}, read up to {latest}.")
    if funnel.candidates:
        _print_funnel(funnel, release)
    elif release and release.tasks:
        output.say(output.describe_release(release))
        output.say("The warehouse is empty. To put those tasks back, run `bugquarry restore`.")
    elif "tracked" in pool:
        output.say("No fix is found yet. `bugquarry serve` sweeps the tracked repositories.")
    else:
        output.say(f"Nothing is mined in {home} yet. Run `bugquarry mine SOURCE`.")
        if (home / "demo").is_dir():
            output.say(f"For the demo's results, add --home {home / 'demo'}")
    _print_health(running, problems)


def _print_refused(refused: "list[Repo]") -> None:
    if refused:
        output.say(
            f"  {len(refused):,} from your lists are refused. `bugquarry track` overrules that."
        )
    for repo in refused[:_MAX_REFUSED]:
        output.say(f"    {repo.repo}: {repo.reason}")
    if len(refused) > _MAX_REFUSED:
        output.say("    The view `repos` has the others.")


def _print_health(running: "list[RunningWork]", problems: "list[Problem]") -> None:
    names = [
        f"{_TITLES.get(each.work, each.work)} since {each.since:%Y-%m-%d %H:%M} UTC"
        for each in running
    ]
    output.say(f"Running: {', '.join(names) or 'nothing'}.")
    output.say("These need a person:" if problems else "Nothing needs a person.")
    for problem in problems:
        output.say(f"  {problem.message}")


def _print_funnel(funnel: "Funnel", release: "release_store.Release | None") -> None:
    output.print_outcomes(funnel.outcomes.items())
    output.say(
        f"{counted(funnel.candidates, 'candidate')} from {counted(funnel.repos, 'repo')}, "
        f"{counted(funnel.env_built, 'environment')} built, {counted(funnel.tasks, 'task')}; "
        f"{funnel.seconds / 60:,.0f} min of work, ${funnel.cost_usd:,.2f} spent."
    )
    if funnel.tasks and not release:
        output.say("No release yet. Run `bugquarry release`.")
    else:
        output.say(output.describe_release(release))
