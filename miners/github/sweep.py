"""Sweeping a tracked repository: reading the pull requests that were merged since its cursor.

A sweep asks GitHub directly, so a gap in GH Archive's events loses no fix.
"""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from bugquarry.records import Candidate, Repo
from bugquarry.settings import Settings
from miners.github import fixes, pulls
from miners.github.client import GitHub

_MIN_AGE = timedelta(minutes=2)
"""GitHub closes an issue a moment after the merge, so the newest merges wait for the next sweep."""
_OVERLAP = timedelta(minutes=30)
"""GitHub's listings may lag behind, so each sweep starts a little before the cursor."""
_BATCH_SIZE = 25


class SweepBatch(NamedTuple):
    """Store both in one transaction, so that the cursor never passes a fix that is not stored."""

    repo: Repo
    candidates: list[Candidate]


def sweep(
    github: GitHub,
    repo: Repo,
    find_stored: Callable[[list[pulls.PullSummary]], set[int]],
    unread_pulls: list[int],
    now: datetime,
    settings: Settings,
) -> Iterator[SweepBatch]:
    """Yield a repository's new candidates in batches. The last batch moves its cursor on.

    `find_stored` returns the numbers that need no reading. `unread_pulls` are read in any case.
    """
    cursor = repo.swept_to or now - timedelta(days=settings.first_sweep_days)
    repo = repo.but(swept_to=cursor)
    changed = list(pulls.changed_since(github, repo.github_id or "", cursor - _OVERLAP))
    if changed:
        repo = repo.but(repo=changed[0].repo)  # It may have been renamed.
    old_enough = [pull for pull in changed if pull.merged_at <= now - _MIN_AGE]
    too_new = [pull for pull in changed if pull.merged_at > now - _MIN_AGE]

    stored = find_stored(old_enough) if old_enough else set()
    new = [pull.number for pull in old_enough if pull.number not in stored]
    numbers = list(dict.fromkeys(new + unread_pulls))
    screened = not repo.wanted and repo.discovered_by not in ("mine", "pairs")
    for start in range(0, len(numbers), _BATCH_SIZE):
        found = fixes.candidates(github, repo, numbers[start : start + _BATCH_SIZE], settings)
        yield SweepBatch(repo, [candidate.but(screened=screened) for candidate in found])

    # The cursor follows GitHub's clock, which may differ from this machine's.
    last_change = max([cursor, *(pull.updated_at for pull in changed)])
    next_cursor = min([last_change, *(pull.updated_at for pull in too_new)])
    yield SweepBatch(repo.but(swept_at=now, swept_to=next_cursor), [])
