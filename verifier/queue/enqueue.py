"""Putting the fixes that a run has found into the queue, with the outcomes that triage gives."""

from pathlib import Path

from bugquarry.records import Candidate, Outcome
from bugquarry.settings import Settings
from miners.clones.finding import commits_of, has_commits
from miners.dedup.duplicates import deduplicate
from miners.dedup.identity import KnownFixes
from miners.progress import ProgressCounter
from miners.reverts.flagging import flag_reverted_tasks
from miners.sources import Findings
from verifier.queue import merging
from verifier.queue.triaging import prefilter_with_time, triage_with_time
from warehouse import discovery, spool

_MAX_FULL_TRIAGE = 200
"""A longer list is only prefiltered. Each of its candidates gets full triage when it is built."""
_BATCH_SIZE = 2000


def enqueue_findings(
    findings: Findings, retry: list[Outcome], settings: Settings
) -> list[Candidate]:
    """Store what is new among the findings, and return all of them as the warehouse has them."""
    spool.put(settings.home, repos=findings.repos)
    related = discovery.related_candidates(settings.home, findings.candidates)
    found = _assign_ids(findings, KnownFixes(related))
    stored = {each.instance_id: each for each in related if each.instance_id in found}
    for name in stored.keys() - findings.listed:
        found[name] = merging.with_best_statement(found[name], stored[name])

    to_store = [
        candidate
        for name, candidate in found.items()
        if merging.should_store(
            candidate, stored.get(name), retry, is_listed=name in findings.listed
        )
    ]
    discovery.record_clones(settings.home, _replacement_clones(found, stored))
    stored |= _triage_and_store(to_store, stored, settings)

    queued = {name: _version_to_build(found[name], stored[name], retry, findings) for name in found}
    pending = [each for each in queued.values() if each.outcome == Outcome.PENDING]
    choice = deduplicate(pending, settings)
    changed = {each.instance_id: each for each in choice.to_build + choice.copies}
    flag_reverted_tasks(findings.clones, settings)
    return [changed.get(name, candidate) for name, candidate in queued.items()]


def needing_statements(found: list[Candidate], retry: list[Outcome], home: Path) -> list[Candidate]:
    """Return the fixes whose issues are worth looking up on GitHub."""
    known = KnownFixes(discovery.related_candidates(home, found))
    return [each for each in found if merging.may_gain_statement(known.match(each), retry)]


def _assign_ids(findings: Findings, known: KnownFixes) -> dict[str, Candidate]:
    """Return the found fixes by id, and update `findings.listed` to those ids.

    A fix has one id, from whichever source and under whichever repository name it came.
    """
    # A clone's fixes get the ids that they would have with no GitHub token.
    from_history = [
        findings.from_history.get((each.instance_id, each.clone), each)
        for each in findings.candidates
    ]
    ids = known.ids_for(from_history, findings.from_file)
    found: dict[str, Candidate] = {}
    listed = set()
    for name, candidate in zip(ids, findings.candidates, strict=True):
        if candidate.instance_id in findings.listed:
            listed.add(name)
        if candidate.clone or name not in found:
            found[name] = candidate.but(instance_id=name)
    findings.listed = listed
    return found


def _replacement_clones(
    found: dict[str, Candidate], stored: dict[str, Candidate]
) -> dict[str, str]:
    """Return, by id, a clone for each verified candidate that has none, or whose own is gone."""
    replacements = {}
    for name, candidate in stored.items():
        if candidate.outcome != Outcome.VERIFIED:
            continue
        if candidate.clone and Path(candidate.clone).is_dir():
            continue
        clone = found[name].clone
        if clone and has_commits(Path(clone), commits_of(candidate)):
            replacements[name] = clone
    return replacements


def _triage_and_store(
    candidates: list[Candidate], stored: dict[str, Candidate], settings: Settings
) -> dict[str, Candidate]:
    """Store candidates with the outcomes that triage gives them, and return them by id."""
    only_prefilter = len(candidates) > _MAX_FULL_TRIAGE
    if only_prefilter:
        candidates = [
            each
            for each in candidates
            if not merging.is_already_pending(each, stored.get(each.instance_id))
        ]
    triaged = {}
    counter = ProgressCounter("Recorded", len(candidates), "candidates")
    for start in range(0, len(candidates), _BATCH_SIZE):
        batch = candidates[start : start + _BATCH_SIZE]
        if only_prefilter:
            results = prefilter_with_time(batch, settings)
        else:
            results = [triage_with_time(candidate, settings) for candidate in batch]
        spool.put(settings.home, results)
        for result in results:
            triaged[result.candidate.instance_id] = result.candidate
            counter.add()
    return triaged


def _version_to_build(
    found: Candidate, stored: Candidate, retry: list[Outcome], findings: Findings
) -> Candidate:
    """Return the stored candidate, pointed at the clone in which it was found this time.

    A verified candidate takes other commits or another statement only with `--retry verified`.
    """
    if stored.outcome == Outcome.VERIFIED and found.outcome != Outcome.ERROR:
        is_listed = found.instance_id in findings.listed
        is_correction = is_listed or merging.has_better_statement(found, stored)
        if Outcome.VERIFIED in retry and is_correction:
            return found.ended(stored.outcome, stored.reason)
        if is_listed and merging.differs_from(found, stored):
            findings.report_problem(
                f"{found.instance_id} is verified with other commits or another statement. "
                "To replace them, add --retry verified."
            )
    screened = found.screened and stored.screened
    return stored.but(clone=found.clone or stored.clone, screened=screened)
