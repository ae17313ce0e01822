"""A tracked repository's new fixes, from its cursor on. None depends on the event feed."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from bugquarry.records import Candidate, Repo
from bugquarry.settings import Settings
from miners.github import fixes, pulls
from miners.github.client import GitHub

SETTLING = timedelta(minutes=2)
"""GitHub closes an issue a moment after the merge, so the newest merges wait for the next sweep."""
_OVERLAP = timedelta(minutes=30)
"""Its lists may lag behind, so each sweep looks back a little."""
_BATCH = 25


class Step(NamedTuple):
    """To be stored as one: the cursor never passes a fix that is not recorded."""

    repo: Repo
    candidates: list[Candidate]


def sweep(
    github: GitHub,
    repo: Repo,
    known: Callable[[list[pulls.Merge]], set[int]],
    again: list[int],
    now: datetime,
    settings: Settings,
) -> Iterator[Step]:
    """`known` gives the numbers that are recorded. Those in `again` are read once more."""
    cursor = repo.swept_to or now - timedelta(days=settings.first_sweep_days)
    changed = list(pulls.changed_since(github, repo.github_id or "", cursor - _OVERLAP))
    repo = repo.but(swept_to=cursor, repo=changed[0].repo if changed else repo.repo)
    settled = [merge for merge in changed if merge.merged_at <= now - SETTLING]
    recorded = known(settled) if settled else set()
    new = list(dict.fromkeys([m.number for m in settled if m.number not in recorded] + again))
    screened = repo.discovered_by not in ("mine", "pairs")
    for start in range(0, len(new), _BATCH):
        found = fixes.candidates(github, repo, new[start : start + _BATCH], settings)
        yield Step(repo, [candidate.but(screened=screened) for candidate in found])
    # The cursor is in GitHub's time, which may not be this machine's.
    reached = max([cursor, *(merge.updated_at for merge in changed)])
    waiting = (merge.updated_at for merge in changed if merge.merged_at > now - SETTLING)
    yield Step(repo.but(swept_at=now, swept_to=min([reached, *waiting])), [])
