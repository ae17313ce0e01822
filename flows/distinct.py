"""Building one candidate for each fix, and its next copy where that one fails."""

from contextlib import suppress
from pathlib import Path

from bugquarry.errors import InputError
from bugquarry.progress import reporter
from bugquarry.records import Candidate
from bugquarry.settings import Settings
from flows.building import Progress, build_candidates
from miners.clones.finding import clone_for
from miners.clones.remote import Throttled
from miners.dedup.duplicates import set_aside_copies
from miners.reverts.flagging import with_reverts


def build_distinct(
    due: list[Candidate], settings: Settings, *, build_all: bool = False
) -> Progress:
    """Build the due candidates in rounds, until each fix is a task or has no copy left to try."""
    _fetch_uncompared(due, settings)
    total = Progress()
    ended: dict[str, Candidate] = {}
    tried: set[str] = set()
    while not (total.blocker or reporter.get().draining.is_set()):
        choice = set_aside_copies(due, settings)
        ended |= {each.instance_id: each for each in choice.copies}
        batch = [each for each in choice.to_build if each.instance_id not in tried]
        if not batch:
            break
        progress = build_candidates(with_reverts(batch, settings), settings, build_all=build_all)
        ended |= {each.instance_id: each for each in progress.done}
        total.paused += progress.paused
        total.blocker = progress.blocker
        tried |= {each.instance_id for each in batch}
        due = choice.held_back
    total.done = list(ended.values())
    return total


def _fetch_uncompared(due: list[Candidate], settings: Settings) -> None:
    """Bring back each evicted clone in which a candidate's patch id is still to be computed."""
    lacking = {each.clone: each for each in due if each.patch_id is None}
    for clone, candidate in lacking.items():
        if not Path(clone).is_dir():
            with suppress(InputError, Throttled):  # Building says what is wrong.
                clone_for(candidate, settings)
