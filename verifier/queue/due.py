"""Which candidates a `mine` is to attempt."""

from bugquarry.errors import InputError
from bugquarry.records import UNPROVED, Candidate, Outcome
from bugquarry.settings import Settings
from miners.clones.finding import clone_for
from miners.clones.remote import Throttled
from miners.dedup.duplicates import waiting_originals
from miners.sources import Findings
from verifier.queue.merging import UNFINISHED
from warehouse import queries


def due_among(
    candidates: list[Candidate], retry: list[Outcome], build_all: bool, settings: Settings
) -> list[Candidate]:
    """Return the candidates to attempt. For a copy, that is the one that was kept."""
    due = [each for each in candidates if _is_due(each, retry, build_all, settings)]
    ids = {candidate.instance_id for candidate in candidates}
    originals = waiting_originals(candidates, settings)
    return due + [each for each in originals if each.instance_id not in ids]


def unfinished(
    retry: list[Outcome], build_all: bool, limit: int | None, settings: Settings
) -> Findings:
    """Return the stored candidates that have no outcome yet, or one that is to be tried again."""
    outcomes = [*UNFINISHED, *retry]
    if build_all:
        outcomes.append(Outcome.NEEDS_TEST)
    stored = queries.candidates_with(settings.home, outcomes)
    # An error with no clone was never read from git. Only its source can give it again.
    fetchable = set(retry) - {Outcome.ERROR}
    wanted = [each for each in stored if each.clone or each.outcome in fetchable][:limit]
    findings = Findings()
    unreachable = set()
    for each in wanted:
        if not each.clone and each.repo in unreachable:
            continue
        try:
            clone = each.clone or str(clone_for(each, settings))  # A restored task has none.
        except (InputError, Throttled) as error:
            unreachable.add(each.repo)
            findings.report_problem(
                f"{each.repo} cannot be tried again: {error}", whole_source=True
            )
            continue
        fresh = each.ended(Outcome.PENDING, "waiting to be built")
        findings.candidates.append(fresh.but(tried_by=None, clone=clone))
    return findings


def _is_due(
    candidate: Candidate, retry: list[Outcome], build_all: bool, settings: Settings
) -> bool:
    if candidate.outcome == Outcome.PENDING:
        return True
    if candidate.outcome == Outcome.VERIFIED:
        return Outcome.VERIFIED in retry
    if candidate.outcome == Outcome.NEEDS_TEST and build_all and not candidate.env_built:
        return True
    return candidate.outcome in UNPROVED and settings.has_agent and not candidate.tried_by
