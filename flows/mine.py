"""The mining flow: find fixes, build and verify them, publish a release."""

from collections import Counter
from datetime import datetime
from functools import partial
from pathlib import Path

from bugquarry.clock import aware
from bugquarry.errors import BugquarryError, InputError
from bugquarry.progress import reporter
from bugquarry.records import UNPROVED, Candidate, Outcome, Record
from bugquarry.settings import Settings, load_settings
from flows.building import Progress
from flows.distinct import build_distinct
from flows.runtime import artifacts
from flows.runtime.decorator import flow
from miners.clones.finding import clone_for
from miners.clones.remote import Throttled
from miners.dedup.duplicates import waiting_originals
from miners.sources import Findings, Scope, find
from verifier.queue.intake import UNFINISHED, open_to_statements, take_in
from verifier.tasks.publishing import publish
from warehouse import queries
from warehouse.releases import release_store


class Summary(Record):
    candidates: int
    """How many the call covered, those of earlier runs included."""
    attempted: int
    """How many this run built."""
    env_built: int
    outcomes: dict[Outcome, int]
    release: release_store.Release | None
    problems: list[str]
    finished: bool


@flow(name="mine")
def mine(
    sources: list[str] | None = None,
    pairs: Path | None = None,
    *,
    pulls: list[int] | None = None,
    since: datetime | None = None,
    limit: int | None = None,
    build: bool = True,
    build_all: bool = False,
    retry: list[Outcome] | None = None,
    settings: Settings | None = None,
) -> Summary:
    """With no source and no pairs, it goes on with what the warehouse has left unfinished."""
    settings = settings or load_settings()
    retry = retry or []
    if sources or pairs:
        scope = Scope(pulls=pulls or [], since=since and aware(since), limit=limit)
        to_look_up = partial(open_to_statements, retry=retry, home=settings.home)
        findings = find(sources or [], pairs, scope, settings, to_look_up)
    else:
        findings = _unfinished(retry, build_all, limit, settings)
    candidates = {c.instance_id: c for c in take_in(findings, retry, settings)}
    progress = Progress()
    if build:
        due = _due(list(candidates.values()), retry, build_all, settings)
        progress = build_distinct(due, settings, build_all=build_all)
        involved = {each.instance_id for each in due + progress.done + progress.paused}
        if problem := progress.problem(len(involved)):
            findings.complain(problem, whole_source=True)
    candidates |= {candidate.instance_id: candidate for candidate in progress.done}
    counts = Counter(candidate.outcome for candidate in candidates.values())
    outcomes = {outcome: counts[outcome] for outcome in Outcome if counts[outcome]}
    artifacts.show_funnel(settings.home)
    return Summary(
        candidates=len(candidates),
        attempted=len(progress.done),
        env_built=sum(candidate.env_built for candidate in candidates.values()),
        outcomes=outcomes,
        release=_published(settings, findings),
        problems=findings.problems,
        finished=not findings.incomplete and not reporter.get().draining.is_set(),
    )


def _due(
    candidates: list[Candidate], retry: list[Outcome], build_all: bool, settings: Settings
) -> list[Candidate]:
    """Return the candidates to build. A copy is built through the one that was kept for it."""
    due = [
        candidate
        for candidate in candidates
        if candidate.outcome == Outcome.PENDING
        or (candidate.outcome == Outcome.VERIFIED and Outcome.VERIFIED in retry)
        or (candidate.outcome == Outcome.NEEDS_TEST and build_all and not candidate.env_built)
        or (candidate.outcome in UNPROVED and settings.has_agent and not candidate.tried_by)
    ]
    ids = {candidate.instance_id for candidate in candidates}
    originals = waiting_originals(candidates, settings)
    return due + [each for each in originals if each.instance_id not in ids]


def _published(settings: Settings, findings: Findings) -> release_store.Release | None:
    try:
        return publish(settings)
    except BugquarryError as error:
        findings.complain(str(error), whole_source=True)
        return release_store.latest(settings.home)


def _unfinished(
    retry: list[Outcome], build_all: bool, limit: int | None, settings: Settings
) -> Findings:
    outcomes = [*UNFINISHED, *retry, *([Outcome.NEEDS_TEST] if build_all else [])]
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
            findings.complain(f"{each.repo} cannot be tried again: {error}", whole_source=True)
            continue
        fresh = each.ended(Outcome.PENDING, "waiting to be built")
        findings.candidates.append(fresh.but(tried_by=None, clone=clone))
    return findings
