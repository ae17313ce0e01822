"""`bugquarry status`."""

from typing import TYPE_CHECKING

from bugquarry.text import counted
from cli import output
from cli.options import AsJson, Home, settings_from

if TYPE_CHECKING:
    from warehouse.queries import Funnel
    from warehouse.releases import release_store


def status(home: Home = None, as_json: AsJson = False) -> None:
    """Show the funnel: how many candidates ended where."""
    from warehouse import discovery, queries
    from warehouse.database import one_connection
    from warehouse.releases import release_store

    home = settings_from(home=home).home
    with one_connection(home):
        funnel = queries.funnel(home)
        release = release_store.latest(home)
        pool = discovery.pool_sizes(home)
        hours = discovery.hours(home)
    last_hour = next((hour for hour in reversed(hours) if hour.events), None)
    if as_json:
        more = {"release": release, "pool": pool, "last_hour": last_hour}
        output.print_json(funnel.model_dump() | more)
        return
    if pool.keys() - {"named"}:
        counts = ", ".join(f"{count:,} {status}" for status, count in pool.items())
        output.say(f"Repositories: {counts}.")
    if last_hour:
        latest = f"{last_hour.hour:%Y-%m-%d %H}h"
        output.say(f"GH Archive: {counted(len(hours), 'hour')}, read up to {latest}.")
    if funnel.candidates:
        _print_funnel(funnel, release)
    elif release and release.tasks:
        output.say(output.describe_release(release))
        output.say("The warehouse is empty. To put those tasks back, run `bugquarry restore`.")
    else:
        output.say(f"Nothing is mined in {home} yet. Run `bugquarry mine SOURCE`.")
        if (home / "demo").is_dir():
            output.say(f"For the demo's results, add --home {home / 'demo'}")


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
