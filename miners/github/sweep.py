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
    known: Callable[[list[str]], set[int]],
    again: list[int],
    now: datetime,
    settings: Settings,
) -> Iterator[Step]:
    """`known` gives the numbers that are recorded. Those in `again` are read once more."""
    assert repo.github_id
    cursor = repo.swept_to or now - timedelta(days=settings.first_sweep_days)
    github_id, repo = repo.github_id, repo.but(swept_to=cursor)
    changed = {p.number: p for p in pulls.changed_since(github, github_id, cursor - _OVERLAP)}
    settled = [pull for pull in changed.values() if pull.merged_at <= now - SETTLING]
    recorded = known([pull.merge_commit for pull in settled]) if settled else set()
    new = [pull for pull in settled if pull.number not in recorded]
    new += pulls.numbered(github, github_id, again)[0]
    if seen := [*changed.values(), *new]:
        repo = repo.but(repo=seen[0].repo)  # It may have been renamed.
    for start in range(0, len(new), _BATCH):
        found = fixes.candidates(github, github_id, new[start : start + _BATCH], settings)
        yield Step(repo, [candidate.but(screened=True) for candidate in found])
    # The cursor is in GitHub's time, which may not be this machine's.
    reached = max([cursor, *(pull.updated_at for pull in changed.values())])
    waiting = (pull.updated_at for pull in changed.values() if pull not in settled)
    yield Step(repo.but(swept_at=now, swept_to=min([reached, *waiting])), [])
