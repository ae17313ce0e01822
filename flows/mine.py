"""The mining flow: find fixes, build and verify them, publish a release."""

from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from prefect import flow, task
from prefect.artifacts import create_table_artifact
from prefect.cache_policies import NO_CACHE

from bugquarry.errors import BugquarryError, EngineError, TransientError, UsageError
from bugquarry.progress import watcher
from bugquarry.records import Candidate, Outcome, Record, Result
from bugquarry.settings import Settings, load_settings
from bugquarry.text import counted
from envbuilder.base import base_recipe, ensure_base
from envbuilder.engine import Engine
from envbuilder.housekeeping import remove_unstarted
from flows import pool
from flows.intake import UNFINISHED, take_in
from miners.sources import Findings, Scope, find
from reproducer.attempt import attempt
from warehouse import queries, releases, spool
from warehouse.database import load_spool


class Summary(Record):
    candidates: int
    """How many the call covered, those of earlier runs included."""
    attempted: int
    """How many this run built."""
    env_built: int
    outcomes: dict[Outcome, int]
    release: releases.Release | None
    problems: list[str]
    finished: bool


@flow(name="mine", task_runner=pool.threads())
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
    settings, retry = settings or load_settings(), retry or []
    if sources or pairs:
        scope = Scope(pulls=pulls or [], since=since and _aware(since), limit=limit)
        findings = find(sources or [], pairs, scope, settings)
    else:
        findings = _unfinished(retry, build_all, limit, settings)
    candidates = {c.instance_id: c for c in take_in(findings, retry, settings)}
    due = [
        candidate
        for candidate in candidates.values()
        if candidate.outcome == Outcome.PENDING
        or (candidate.outcome == Outcome.VERIFIED and Outcome.VERIFIED in retry)
        or (candidate.outcome == Outcome.NEEDS_TEST and build_all and not candidate.env_built)
    ]
    done = _build(due, settings, findings) if build and due else []
    candidates |= {candidate.instance_id: candidate for candidate in done}
    counts = Counter(candidate.outcome for candidate in candidates.values())
    outcomes = {outcome: counts[outcome] for outcome in Outcome if counts[outcome]}
    create_table_artifact([{"outcome": o, "count": n} for o, n in outcomes.items()], key="funnel")
    return Summary(
        candidates=len(candidates),
        attempted=len(done),
        env_built=sum(candidate.env_built for candidate in candidates.values()),
        outcomes=outcomes,
        release=publish(settings),
        problems=findings.problems,
        finished=not findings.incomplete and not watcher.get().draining.is_set(),
    )


def _is_transient(_task: Any, _run: Any, state: Any) -> bool:
    return isinstance(state.data, TransientError)


@task(
    task_run_name="{candidate.instance_id}",
    cache_policy=NO_CACHE,
    retries=1,
    retry_delay_seconds=5,
    retry_condition_fn=_is_transient,
)
def build_and_verify(candidate: Candidate, engine: Engine) -> Candidate:
    result = attempt(candidate, engine)
    return _store(candidate, result, engine.settings)


@task(cache_policy=NO_CACHE)
def publish(settings: Settings) -> releases.Release | None:
    return releases.publish(settings.home, settings.keep_releases)


def _build(due: list[Candidate], settings: Settings, findings: Findings) -> list[Candidate]:
    done: list[Candidate] = []
    blockers: list[BugquarryError] = []
    try:
        engine = Engine(settings)
        with engine.translating_errors():
            remove_unstarted(engine)
            ensure_base(engine, base_recipe(settings).base)
    except (EngineError, TransientError) as error:
        blockers.append(error)
    else:
        watcher.get().queued(len(due))
        queue = (c for c in pool.interleaved(due, lambda c: c.repo) if not blockers)
        for candidate, ending in pool.completed(
            queue, lambda c: build_and_verify.submit(c, engine), settings.workers
        ):
            if isinstance(ending, EngineError | UsageError):
                blockers.append(ending)
                continue
            if isinstance(ending, BaseException):
                failed = Result(candidate=candidate.ended(Outcome.ERROR, str(ending)))
                ending = _store(candidate, failed, settings)
            done.append(ending)
            watcher.get().finished(ending.instance_id, ending.outcome, ending.reason)
            load_spool(settings.home)
    if blockers:
        left = f"The next run goes on with the {counted(len(due) - len(done), 'candidate')} left."
        findings.complain(f"{blockers[0]} {left}", whole_source=True)
    return done


def _store(before: Candidate, result: Result, settings: Settings) -> Candidate:
    """Our own failure withdraws no task."""
    if (before.outcome, result.candidate.outcome) != (Outcome.VERIFIED, Outcome.ERROR):
        spool.put(settings.home, [result])
    return result.candidate


def _unfinished(
    retry: list[Outcome], build_all: bool, limit: int | None, settings: Settings
) -> Findings:
    outcomes = [*UNFINISHED, *retry, *([Outcome.NEEDS_TEST] if build_all else [])]
    stored = [c for c in queries.candidates_with(settings.home, outcomes) if c.clone][:limit]
    return Findings(candidates=[c.ended(Outcome.PENDING, "waiting to be built") for c in stored])


def _aware(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
