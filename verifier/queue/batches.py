"""Building one candidate for each fix, and the fix's next copy where that one fails."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from bugquarry.errors import BugquarryError, InputError
from bugquarry.progress import reporter
from bugquarry.records import Candidate
from bugquarry.settings import Settings
from bugquarry.text import counted
from miners.clones.finding import clone_for
from miners.clones.remote import Throttled
from miners.dedup.duplicates import deduplicate
from miners.reverts.flagging import with_reverts


@dataclass
class Progress:
    """What has become of a run's candidates so far."""

    done: dict[str, Candidate] = field(default_factory=dict)
    """By id, those that have an outcome."""
    paused: list[Candidate] = field(default_factory=list)
    blocker: BugquarryError | None = None
    """What stopped the run, as no other candidate would fare better."""

    def problem(self, due: list[Candidate]) -> str | None:
        """Return why some of the candidates that were due still wait, if any does."""
        if self.blocker:
            cause = str(self.blocker)
        elif self.paused:
            cause = self.paused[0].reason
        else:
            return None
        left = {each.instance_id for each in due + self.paused} - self.done.keys()
        return f"{cause} The next run goes on with the {counted(len(left), 'candidate')} left."


def batches_of_distinct_fixes(
    due: list[Candidate], progress: Progress, settings: Settings
) -> Iterator[list[Candidate]]:
    """Yield candidates to attempt, until each fix is a task or has no copy left to try.

    The caller stores a batch's results before it asks for the next.
    """
    _fetch_evicted_clones(due, settings)
    tried: set[str] = set()
    while not (progress.blocker or reporter.get().draining.is_set()):
        choice = deduplicate(due, settings)
        progress.done |= {copy.instance_id: copy for copy in choice.copies}
        batch = [each for each in choice.to_build if each.instance_id not in tried]
        if not batch:
            return
        yield with_reverts(batch, settings)
        tried |= {each.instance_id for each in batch}
        due = choice.held_back


def _fetch_evicted_clones(due: list[Candidate], settings: Settings) -> None:
    """Bring back each clone in which a candidate's patch id is still to be computed."""
    by_clone = {each.clone: each for each in due if each.patch_id is None}
    for clone, candidate in by_clone.items():
        if not Path(clone).is_dir():
            with suppress(InputError, Throttled):  # Triage says what is wrong.
                clone_for(candidate, settings)
