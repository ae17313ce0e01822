"""Recording the candidates that are new, and choosing those that a run is to build."""

from bugquarry.errors import InputError
from bugquarry.progress import watcher
from bugquarry.records import Candidate, Outcome, Result, instance_id
from bugquarry.settings import Settings
from miners.sources import Findings
from reproducer.triage import triage
from warehouse import queries, spool

UNFINISHED = (Outcome.PENDING, Outcome.ERROR)
_BATCH = 200


def take_in(findings: Findings, retry: list[Outcome], settings: Settings) -> list[Candidate]:
    """Every candidate of the findings as the warehouse has it, once the new ones are in."""
    home = settings.home
    spool.put(home, repos=findings.repos)
    found = _named_apart(findings.candidates, settings)
    current = queries.candidates_named(home, found)
    fresh = [
        candidate
        for name, candidate in found.items()
        if _is_due(candidate, current.get(name), retry, listed=name in findings.listed)
    ]
    for start in range(0, len(fresh), _BATCH):
        if watcher.get().draining.is_set():
            break
        if len(fresh) > _BATCH:
            watcher.get().say(f"Sorted {start:,} of {len(fresh):,} new candidates")
        batch = [_sorted(candidate, settings) for candidate in fresh[start : start + _BATCH]]
        current |= {candidate.instance_id: candidate for candidate in batch}
        spool.put(home, [Result(candidate=candidate) for candidate in batch])
    # The clone may have moved since a candidate was recorded.
    return [
        current[name].but(clone=candidate.clone or current[name].clone)
        for name, candidate in found.items()
        if name in current
    ]


def _named_apart(candidates: list[Candidate], settings: Settings) -> dict[str, Candidate]:
    """Two local clones may share a folder name and a PR number. The later goes by its hash."""
    ids = [candidate.instance_id for candidate in candidates if candidate.repo.startswith("local/")]
    taken = queries.candidates_named(settings.home, ids) if ids else {}
    found: dict[str, Candidate] = {}
    for candidate in candidates:
        other = found.get(candidate.instance_id) or taken.get(candidate.instance_id) or candidate
        elsewhere = other.clone and candidate.clone and other.clone != candidate.clone
        if elsewhere and other.fix_commit != candidate.fix_commit:
            name = instance_id(candidate.repo, None, candidate.fix_commit)
            candidate = candidate.but(instance_id=name)
        found[candidate.instance_id] = candidate
    return found


def _is_due(found: Candidate, known: Candidate | None, retry: list[Outcome], listed: bool) -> bool:
    """A verified candidate keeps its task until a new attempt has a result."""
    if known is None or known.outcome in UNFINISHED:
        return True
    if known.outcome == Outcome.VERIFIED or found.outcome == Outcome.ERROR:
        return False
    moved = (found.base_commit, found.fix_commit) != (known.base_commit, known.fix_commit)
    return known.outcome in retry or (listed and moved)


def _sorted(candidate: Candidate, settings: Settings) -> Candidate:
    try:
        return triage(candidate, settings) if candidate.outcome == Outcome.PENDING else candidate
    except InputError as error:
        watcher.get().say(f"{candidate.instance_id} cannot be read: {error}")
        return candidate.ended(Outcome.ERROR, str(error))
