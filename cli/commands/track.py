"""`bugquarry track` and `bugquarry untrack`."""

from typing import TYPE_CHECKING, Annotated

import typer

from cli import output
from cli.options import AsJson, Home, settings_from

if TYPE_CHECKING:
    from bugquarry.records import Repo

_Names = Annotated[list[str], typer.Argument(metavar="REPO...", help="owner/name, or its URL.")]


def track(names: _Names, home: Home = None, as_json: AsJson = False) -> None:
    """Have the schedule sweep these repositories, whatever the gates and judges say."""
    from miners.discovery import tracking

    settings = settings_from(home=home)
    repos = tracking.track(names, settings)
    _print_repos(repos, as_json=as_json)
    if not settings.github_token:
        output.print_message("`serve` and `ingest` need GITHUB_TOKEN to sweep a repository.")
    elif not as_json and any(repo.status == "tracked" for repo in repos):
        days = f"{settings.first_sweep_days:g} days"
        output.say(f"`bugquarry serve` mines their new fixes, and those of the last {days}.")
    output.exit_with(all(repo.status != "refused" for repo in repos))


def untrack(names: _Names, home: Home = None, as_json: AsJson = False) -> None:
    """Stop sweeping these repositories. Their candidates and tasks stay."""
    from miners.discovery import tracking

    _print_repos(tracking.untrack(names, settings_from(home=home).home), as_json=as_json)


def _print_repos(repos: "list[Repo]", *, as_json: bool) -> None:
    if as_json:
        output.print_json(repos)
    else:
        rows = [(repo.repo, repo.status, repo.reason) for repo in repos]
        output.print_table(["repository", "status", "reason"], rows)
