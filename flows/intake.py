"""Recording the candidates that are new, and choosing those that a run is to build."""

from itertools import islice

from bugquarry.errors import explained, is_full_disk
from bugquarry.progress import watcher
from bugquarry.records import Candidate, Outcome, Result, instance_id
from bugquarry.settings import Settings
from flows.origins import clone_for
from miners.sources import Findings
from reproducer.sifting import sift
from reproducer.triage import triage
from warehouse import discovery, queries, spool

UNFINISHED = (Outcome.PENDING, Outcome.ERROR)
_SORTED_AT_ONCE = 200
"""More are only sifted, and each meets the other rules in its turn to be built."""
_BATCH = 5000


def take_in(findings: Findings, retry: list[Outcome], settings: Settings) -> list[Candidate]:
    """Every candidate of the findings as the warehouse has it, once the new ones are in."""
    home = settings.home
    spool.put(home, repos=findings.repos)
    found = _named_apart(_under_known_ids(findings, settings), settings)
    current = queries.candidates_named(home, found)
    found |= {n: _best_told(found[n], current[n]) for n in current.keys() - findings.listed}
    fresh = [
        candidate
        for name, candidate in found.items()
        if _is_due(candidate, current.get(name), retry, listed=name in findings.listed)
    ]
    many = len(fresh) > _SORTED_AT_ONCE
    sorting = sift(fresh, settings) if many else (sorted_by_rules(c, settings) for c in fresh)
    while batch := list(islice(sorting, _BATCH)):
        current |= {candidate.instance_id: candidate for candidate in batch}
        spool.put(home, [Result(candidate=candidate) for candidate in batch])
    return [_to_build(found[n], current[n], retry, findings) for n in found if n in current]


def twins_of(found: list[Candidate], settings: Settings) -> list[Candidate | None]:
    fixes = [(each.repo, each.pull_number, each.fix_commit) for each in found]
    return discovery.twins(settings.home, fixes) if fixes else []


def _under_known_ids(findings: Findings, settings: Settings) -> list[Candidate]:
    """One fix is one candidate, whether GitHub or history gave it, and under whichever name."""
    renamed = []
    for each, twin in zip(
        findings.candidates, twins_of(findings.candidates, settings), strict=True
    ):
        sources = {each.statement_source, (twin or each).statement_source}
        if twin and sources & {"issue", "pull_request"} and not each.repo.startswith("local/"):
            findings.listed |= {twin.instance_id} if each.instance_id in findings.listed else set()
            each = each.but(instance_id=twin.instance_id)
        renamed.append(each)
    return renamed


def _best_told(found: Candidate, known: Candidate) -> Candidate:
    """What history alone suggests never replaces what GitHub or a user has said of a fix."""
    guessed = found.statement_source == "commit_message" and found.outcome == Outcome.PENDING
    if guessed and known.clone and known.statement_source != "commit_message":
        return known.ended(found.outcome, found.reason).but(clone=found.clone, screened=False)
    return found


def _to_build(
    found: Candidate, known: Candidate, retry: list[Outcome], findings: Findings
) -> Candidate:
    """A verified candidate takes a user's corrections only on a retry, and any clone's move."""
    if known.outcome == Outcome.VERIFIED and found.outcome != Outcome.ERROR:
        if Outcome.VERIFIED in retry and found.instance_id in findings.listed:
            return found.ended(known.outcome, known.reason)
        if found.instance_id in findings.listed and _facts(found) != _facts(known):
            findings.complain(
                f"{found.instance_id} is verified with other commits or another statement. "
                "To replace them, add --retry verified."
            )
    return known.but(clone=found.clone or known.clone, screened=found.screened and known.screened)


def _facts(candidate: Candidate) -> tuple[str, ...]:
    return candidate.base_commit, candidate.fix_commit, candidate.problem_statement


def _named_apart(candidates: list[Candidate], settings: Settings) -> dict[str, Candidate]:
    """Two fixes may name one PR, or lie in clones of one name. The later goes by its hash."""
    ids = [candidate.instance_id for candidate in candidates if candidate.repo.startswith("local/")]
    taken = queries.candidates_named(settings.home, ids) if ids else {}
    found: dict[str, Candidate] = {}
    for candidate in candidates:
        other = found.get(candidate.instance_id) or taken.get(candidate.instance_id) or candidate
        elsewhere = other.clone and candidate.clone and other.clone != candidate.clone
        if (
            elsewhere or candidate.instance_id in found
        ) and other.fix_commit != candidate.fix_commit:
            name = instance_id(candidate.repo, None, candidate.fix_commit)
            candidate = candidate.but(instance_id=name)
        found[candidate.instance_id] = candidate
    return found


def _is_due(found: Candidate, known: Candidate | None, retry: list[Outcome], listed: bool) -> bool:
    """A verified candidate keeps its task until a new attempt has a result."""
    if known is None or known.outcome in UNFINISHED:
        return not (known and known.clone) or bool(found.clone)
    if known.outcome == Outcome.VERIFIED or found.outcome == Outcome.ERROR:
        return False
    if known.outcome == Outcome.NOT_RELEVANT and not found.screened:
        return found.outcome == Outcome.PENDING  # The user has named what the schedule passed over.
    return known.outcome in retry or (listed and _facts(found) != _facts(known))


def sorted_by_rules(candidate: Candidate, settings: Settings) -> Candidate:
    if candidate.outcome != Outcome.PENDING:
        return candidate
    try:
        found = triage(candidate.but(clone=str(clone_for(candidate, settings))), settings)
        return found.but(clone=candidate.clone)
    except Exception as error:  # Whatever one commit holds, the others go on.
        if is_full_disk(error):
            raise
        watcher.get().say(f"{candidate.instance_id} cannot be read: {(reason := explained(error))}")
        return candidate.ended(Outcome.ERROR, reason)
