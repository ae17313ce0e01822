"""Recording the candidates that are new, and choosing those that a run is to build."""

from itertools import islice
from pathlib import Path

from bugquarry.errors import explained, is_full_disk
from bugquarry.progress import reporter
from bugquarry.records import Candidate, Outcome, Result
from bugquarry.secrets import redact
from bugquarry.settings import Settings
from miners.clones.finding import clone_for, commits_of, holds
from miners.clones.remote import Throttled
from miners.dedup.duplicates import set_aside_copies
from miners.dedup.identity import KnownFixes
from miners.reverts.flagging import flag_reverted_tasks
from miners.sources import Findings
from miners.tally import Tally
from verifier.triage.prefilter import prefilter
from verifier.triage.rules import triage
from warehouse import discovery, spool

UNFINISHED = (Outcome.PENDING, Outcome.ERROR)
_SORTED_AT_ONCE = 200
"""More are only sifted, and each meets the other rules in its turn to be built."""
_BATCH = 2500
_BEST_FIRST = ("provided", "issue", "pull_request", "commit_message")


def take_in(findings: Findings, retry: list[Outcome], settings: Settings) -> list[Candidate]:
    """Record what is new among the findings, and return all of them as the warehouse has them."""
    spool.put(settings.home, repos=findings.repos)
    stored = discovery.namesakes(settings.home, findings.candidates)
    found = _under_their_ids(findings, KnownFixes(stored))
    current = {each.instance_id: each for each in stored if each.instance_id in found}
    for name in current.keys() - findings.listed:
        found[name] = _best_told(found[name], current[name])
    fresh = [
        candidate
        for name, candidate in found.items()
        if _is_due(candidate, current.get(name), retry, listed=name in findings.listed)
    ]
    discovery.record_clones(settings.home, _clones_regained(found, current))
    current |= _record(fresh, current, settings)
    taken = {name: _to_build(found[name], current[name], retry, findings) for name in found}
    choice = set_aside_copies([c for c in taken.values() if c.outcome == Outcome.PENDING], settings)
    changed = {each.instance_id: each for each in choice.to_build + choice.copies}
    flag_reverted_tasks(findings.clones, settings)
    return [changed.get(name, candidate) for name, candidate in taken.items()]


def open_to_statements(found: list[Candidate], retry: list[Outcome], home: Path) -> list[Candidate]:
    """Return the fixes that are new, are to be tried again, or wait with only a commit message."""
    stored = KnownFixes(discovery.namesakes(home, found))

    def is_open(known: Candidate | None) -> bool:
        if known is None or known.outcome in retry:
            return True
        has_statement = known.clone and known.statement_source != "commit_message"
        return known.outcome in UNFINISHED and not has_statement

    return [each for each in found if is_open(stored.match(each))]


def _under_their_ids(findings: Findings, known: KnownFixes) -> dict[str, Candidate]:
    """Return the findings by id. A change has one id, from whichever source or name it came."""
    found: dict[str, Candidate] = {}
    listed = set()
    # A clone's fixes get the ids that they would have with no token.
    plain = [findings.from_history.get((c.instance_id, c.clone), c) for c in findings.candidates]
    ids = known.ids_for(plain, findings.from_file)
    for name, each in zip(ids, findings.candidates, strict=True):
        if each.instance_id in findings.listed:
            listed.add(name)
        if each.clone or name not in found:
            found[name] = each.but(instance_id=name)
    findings.listed = listed
    return found


def _clones_regained(found: dict[str, Candidate], stored: dict[str, Candidate]) -> dict[str, str]:
    """Return, by id, the clone for each verified candidate that has none, or whose own is gone."""
    regained = {}
    for name, known in stored.items():
        clone = found[name].clone
        if known.outcome != Outcome.VERIFIED or (known.clone and Path(known.clone).is_dir()):
            continue
        if clone and holds(Path(clone), commits_of(known)):
            regained[name] = clone
    return regained


def _record(
    fresh: list[Candidate], current: dict[str, Candidate], settings: Settings
) -> dict[str, Candidate]:
    """Store candidates with the outcomes that the rules give them, and return them by id."""
    if len(fresh) > _SORTED_AT_ONCE:
        fresh = [each for each in fresh if not _waits_already(each, current.get(each.instance_id))]
        sorting = prefilter(fresh, settings)
    else:
        sorting = (sorted_by_rules(each, settings) for each in fresh)
    recorded = {}
    tally = Tally("Recorded", len(fresh), "candidates")
    while batch := list(islice(sorting, _BATCH)):
        spool.put(settings.home, [Result(candidate=candidate) for candidate in batch])
        for candidate in batch:
            recorded[candidate.instance_id] = candidate
            tally.add()
    return recorded


def _waits_already(found: Candidate, known: Candidate | None) -> bool:
    """Return whether this very candidate is stored as pending."""
    if not known:
        return False
    learned = {name: getattr(known, name) for name in ("language", "patch_id", "reverted_by")}
    return found.but(**learned) == known


def _best_told(found: Candidate, known: Candidate) -> Candidate:
    """What a clone's history gives never replaces a better statement from GitHub or a user."""
    if found.outcome == Outcome.PENDING and known.clone and _is_better_told(known, found):
        return known.ended(found.outcome, found.reason).but(clone=found.clone, screened=False)
    return found


def _is_better_told(one: Candidate, other: Candidate) -> bool:
    return _BEST_FIRST.index(one.statement_source) < _BEST_FIRST.index(other.statement_source)


def _to_build(
    found: Candidate, known: Candidate, retry: list[Outcome], findings: Findings
) -> Candidate:
    """A verified candidate takes a user's corrections only on a retry, and any clone's move."""
    if known.outcome == Outcome.VERIFIED and found.outcome != Outcome.ERROR:
        is_correction = found.instance_id in findings.listed or _is_better_told(found, known)
        if Outcome.VERIFIED in retry and is_correction:
            return found.ended(known.outcome, known.reason)
        if found.instance_id in findings.listed and _facts(found) != _facts(known):
            findings.complain(
                f"{found.instance_id} is verified with other commits or another statement. "
                "To replace them, add --retry verified."
            )
    return known.but(clone=found.clone or known.clone, screened=found.screened and known.screened)


def _facts(candidate: Candidate) -> tuple[str, ...]:
    return candidate.base_commit, candidate.fix_commit, candidate.problem_statement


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
    """Return the candidate, pending or with the outcome that the rules give it."""
    if candidate.outcome != Outcome.PENDING:
        return candidate
    try:
        found = triage(candidate.but(clone=str(clone_for(candidate, settings))), settings)
        return found.but(clone=candidate.clone)
    except Throttled:
        return candidate  # It meets the rules in its turn to be built.
    except Exception as error:  # Whatever one commit holds, the others go on.
        if is_full_disk(error):
            raise
        reason = redact(explained(error))
        reporter.get().say(f"{candidate.instance_id} cannot be read: {reason}")
        return candidate.ended(Outcome.ERROR, reason)
