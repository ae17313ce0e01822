"""The mining flow: find fixes, build and verify them, publish a release."""

from collections import Counter
from datetime import datetime
from functools import partial
from pathlib import Path

from bugquarry.clock import aware
from bugquarry.errors import BugquarryError
from bugquarry.progress import reporter
from bugquarry.records import Outcome, Record
from bugquarry.settings import Settings, load_settings
from flows.candidates import attempt_all
from flows.runtime import artifacts
from flows.runtime.decorator import flow
from miners.sources import Findings, Scope, find
from verifier.queue.batches import Progress
from verifier.queue.due import due_among, unfinished
from verifier.queue.enqueue import enqueue_findings, needing_statements
from verifier.queue.estimates import Estimate, estimate
from verifier.tasks.publishing import publish
from warehouse.releases import release_store


class Summary(Record):
    """What one call of `mine` has done."""

    candidates: int
    """How many the call covered, those of earlier runs included."""
    attempted: int
    """How many this run built."""
    env_built: int
    outcomes: dict[Outcome, int]
    release: release_store.Release | None
    problems: list[str]
    finished: bool
    estimate: Estimate | None = None
    """What building the waiting candidates will take, if this run was not to build them."""


@flow(name="mine")
def mine(
    sources: list[str] | None = None,
    pairs: Path | None = None,
    *,
    pulls: list[int] | None = None,
    commits: list[str] | None = None,
    since: datetime | None = None,
    limit: int | None = None,
    build: bool = True,
    build_all: bool = False,
    retry: list[Outcome] | None = None,
    settings: Settings | None = None,
) -> Summary:
    """Mine these sources, and publish a release.

    With no source and no pairs, it goes on with what the warehouse has left unfinished.
    """
    settings = settings or load_settings()
    retry = retry or []
    if sources or pairs:
        start = aware(since) if since else None
        scope = Scope(pulls=pulls or [], commits=commits or [], since=start, limit=limit)
        to_look_up = partial(needing_statements, retry=retry, home=settings.home)
        findings = find(sources or [], pairs, scope, settings, to_look_up)
    else:
        findings = unfinished(retry, build_all, limit, settings)
    candidates = {c.instance_id: c for c in enqueue_findings(findings, retry, settings)}
    progress = Progress()
    if build:
        due = due_among(list(candidates.values()), retry, build_all, settings)
        progress = attempt_all(due, settings, build_all=build_all)
        problem = progress.problem(due)
        if problem:
            findings.report_problem(problem, whole_source=True)
    candidates |= progress.done
    counts = Counter(candidate.outcome for candidate in candidates.values())
    outcomes = {outcome: counts[outcome] for outcome in Outcome if counts[outcome]}
    artifacts.show_funnel(settings.home)
    waiting = [each for each in candidates.values() if each.outcome == Outcome.PENDING]
    return Summary(
        candidates=len(candidates),
        attempted=len(progress.done),
        env_built=sum(candidate.env_built for candidate in candidates.values()),
        outcomes=outcomes,
        release=_published(settings, findings),
        problems=findings.problems,
        finished=not findings.incomplete and not reporter.get().draining.is_set(),
        estimate=estimate(waiting, settings) if waiting and not build else None,
    )


def _published(settings: Settings, findings: Findings) -> release_store.Release | None:
    try:
        return publish(settings)
    except BugquarryError as error:
        findings.report_problem(str(error), whole_source=True)
        return release_store.latest(settings.home)
