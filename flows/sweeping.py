"""Recording one tracked repository's new fixes."""

from collections.abc import Iterator
from datetime import UTC, datetime

from bugquarry.errors import Paused
from bugquarry.progress import watcher
from bugquarry.records import Candidate, Outcome, Repo, Result
from bugquarry.settings import Settings
from flows.intake import sorted_by_rules, twins_of
from miners.github.client import GitHub, Gone, Outage
from miners.github.pulls import Merge
from miners.github.sweep import sweep
from warehouse import discovery, spool


def sweep_repo(
    github: GitHub, repo: Repo, again: list[int], settings: Settings
) -> Iterator[Candidate]:
    """Each new candidate, once it is recorded. `again` are pull requests to read once more."""
    home, now, name = settings.home, datetime.now(UTC), repo.repo

    def known(merges: list[Merge]) -> set[int]:
        twins = discovery.twins(home, [(name, each.number, each.commit) for each in merges])
        return {each.number for each, twin in zip(merges, twins, strict=True) if _is_settled(twin)}

    try:
        for step in sweep(github, repo, known, again, now, settings):
            if (repo := step.repo).repo != name:
                spool.put(home, repo_updates=[repo])
            found = _worth_storing(step.candidates, settings)
            spool.put(home, (Result(candidate=each) for each in found), repo_updates=[repo])
            yield from found
    except Gone as gone:
        refused = repo.but(status="refused", reason=str(gone), checked_at=now, track=None)
        spool.put(home, repo_updates=[refused])
        watcher.get().say(f"{repo.repo} is no longer tracked. {gone}")
    except Exception as error:
        if isinstance(error, Outage) or not isinstance(error, Paused):
            # The fault may be its own, so it goes to the back. It keeps its cursor.
            spool.put(home, repo_updates=[repo.but(swept_at=now)])
        raise


def _is_settled(known: Candidate | None) -> bool:
    """A fix that was mined from history, and not yet built, may still gain its issue."""
    return bool(known and (known.statement_source != "commit_message" or known.env_built))


def _worth_storing(found: list[Candidate], settings: Settings) -> list[Candidate]:
    return [
        sorted_by_rules(each.but(instance_id=(twin or each).instance_id), settings)
        for each, twin in zip(found, twins_of(found, settings), strict=True)
        if not twin or not twin.clone or each.outcome == Outcome.PENDING
    ]
