"""Triage of candidates as they enter the queue, with the time that it takes."""

import time
from collections.abc import Callable
from datetime import UTC, datetime

from bugquarry.cpu_time import measuring_cpu
from bugquarry.errors import explained, is_full_disk
from bugquarry.progress import reporter
from bugquarry.records import Candidate, Outcome, Result, StageTime
from bugquarry.secrets import redact
from bugquarry.settings import Settings
from miners.clones.finding import clone_for
from miners.clones.remote import Throttled
from verifier.triage.prefilter import prefilter
from verifier.triage.rules import triage_candidate


def triage_with_time(candidate: Candidate, settings: Settings) -> Result:
    """Triage a candidate, and return the result to store. A rejected one has its stage time."""
    (result,) = _timed([candidate], lambda: [_triage_safely(candidate, settings)])
    return result


def prefilter_with_time(batch: list[Candidate], settings: Settings) -> list[Result]:
    """Apply the cheap rules of triage to many candidates, and return the results to store."""
    return _timed(batch, lambda: list(prefilter(batch, settings)))


def _triage_safely(candidate: Candidate, settings: Settings) -> Candidate:
    """Return the candidate, still pending or with the outcome that triage gives it.

    One that cannot be read gets the outcome `error`, so that it stops no other.
    """
    if candidate.outcome != Outcome.PENDING:
        return candidate
    try:
        clone = clone_for(candidate, settings)
        triaged = triage_candidate(candidate.but(clone=str(clone)), settings)
        return triaged.but(clone=candidate.clone)
    except Throttled:
        return candidate  # It is triaged when its turn comes to be built.
    except Exception as error:
        if is_full_disk(error):
            raise
        reason = redact(explained(error))
        reporter.get().say(f"{candidate.instance_id} cannot be read: {reason}")
        return candidate.ended(Outcome.ERROR, reason)


def _timed(batch: list[Candidate], run_triage: Callable[[], list[Candidate]]) -> list[Result]:
    """Run triage on a batch, and give each candidate that it rejects an equal share of the time.

    One that stays pending gets no stage time yet, as its attempt begins with triage of its own.
    """
    started_at = datetime.now(UTC)
    started = time.monotonic()
    with measuring_cpu() as cpu:
        triaged = run_triage()
    shares = max(1, sum(candidate.outcome == Outcome.PENDING for candidate in batch))
    share = StageTime(
        stage="triage",
        started_at=started_at,
        seconds=(time.monotonic() - started) / shares,
        cpu_seconds=cpu.seconds / shares,
    )
    results = []
    for before, after in zip(batch, triaged, strict=True):
        stages = []
        if before.outcome == Outcome.PENDING and after.outcome != Outcome.PENDING:
            stages.append(share)
        results.append(Result(candidate=after, stages=stages))
    return results
