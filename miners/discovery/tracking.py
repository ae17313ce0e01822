"""`track` and `untrack`: a user's word on which repositories the schedule sweeps."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from bugquarry.errors import BugquarryError, UsageError
from bugquarry.home import make_home
from bugquarry.progress import reporter
from bugquarry.records import Repo
from bugquarry.secrets import SecretUrl
from bugquarry.settings import Settings
from judges.judge import Judge
from miners.clones.opening import repo_name
from miners.discovery.repository_filter import decide_each
from miners.github.client import GitHub
from warehouse import discovery, spool

_PATIENCE_SECONDS = 10


def track(names: list[str], settings: Settings) -> list[Repo]:
    """Have the schedule sweep these repositories, and return each as it now stands.

    With a token, each is looked up at once. A new name that GitHub refuses is not kept as wanted.
    """
    home = settings.home
    rows = _rows_for(names, home)
    repos = [_looking_back(repo.as_wanted(True), settings) for repo in rows]
    make_home(home)
    spool.put(home, repo_choices=repos)
    if not settings.github_token:
        return repos
    decided = {}
    try:
        github = GitHub(settings, patience=_PATIENCE_SECONDS)
        for repo, decision in zip(
            repos, decide_each(github, Judge(), repos, settings), strict=True
        ):
            decided[repo.repo] = decision
    except BugquarryError as error:
        reporter.get().say(f"{error} The next `ingest` looks the rest up.")
    results = [decided.get(repo.repo, repo) for repo in repos]
    mistakes = [
        after.but(wanted=None)
        for before, after in zip(rows, results, strict=True)
        if after.status == "refused" and not before.wanted
    ]
    spool.put(home, repo_choices=mistakes)
    return results


def untrack(names: list[str], home: Path) -> list[Repo]:
    """Stop sweeping these repositories, and keep discovery from taking them up. Tasks stay."""
    rows = _rows_for(names, home)
    for repo in rows:
        if repo.reason.startswith(discovery.RENAMED):
            raise UsageError(f"{repo.repo} was renamed, and {repo.reason}. Give that name.")
    repos = [repo.as_wanted(False) for repo in rows]
    make_home(home)
    spool.put(home, repo_choices=repos)
    for repo in rows:
        if repo.status != "tracked" and not repo.wanted:
            reporter.get().say(f"{repo.repo} was not tracked. Discovery will now leave it alone.")
    return repos


def _looking_back(repo: Repo, settings: Settings) -> Repo:
    """Have the next sweep go back as far as a first one, even if others have come before it."""
    start = datetime.now(UTC) - timedelta(days=settings.first_sweep_days)
    return repo.but(swept_to=min(repo.swept_to, start)) if repo.swept_to else repo


def _rows_for(names: list[str], home: Path) -> list[Repo]:
    """Return each repository's row of the pool, or a new one."""
    wanted = {}
    for given in names:
        name = repo_name(given.strip())
        if not name:
            remedy = "Write owner/name, or its address on GitHub."
            raise UsageError(f"{SecretUrl(given)} is no repository's name. {remedy}")
        wanted[name.lower()] = name
    stored = {repo.repo.lower(): repo for repo in discovery.repos_named(home, list(wanted))}
    return [
        stored.get(key) or Repo(repo=name, discovered_by="track") for key, name in wanted.items()
    ]
