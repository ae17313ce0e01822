"""Judging, building and verifying candidates, a few at a time."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

from prefect.states import Completed

from bugquarry.errors import (
    BugquarryError,
    CandidatePaused,
    EngineError,
    Paused,
    TransientError,
    UsageError,
)
from bugquarry.progress import watcher
from bugquarry.records import Candidate, Outcome, Result
from bugquarry.settings import Settings
from bugquarry.text import counted, redact
from envbuilder.base import base_recipe, ensure_base
from envbuilder.engine import Engine
from envbuilder.housekeeping import remove_unstarted
from flows import pool
from flows.judging import panel_for
from judges.panel import Panel
from reproducer.attempt import attempt
from warehouse import spool
from warehouse.database import load_spool

_reproduce = pool.titled.with_options(name="reproduce")


@dataclass
class Progress:
    done: list[Candidate] = field(default_factory=list)
    paused: list[Candidate] = field(default_factory=list)
    blocker: BugquarryError | None = None
    """What stopped the run, as no other candidate would fare better."""

    def problem(self, due: int) -> str | None:
        """Why some of the candidates that were due still wait."""
        cause = self.blocker or (self.paused and self.paused[0].reason)
        left = counted(due - len(self.done), "candidate")
        return f"{cause} The next run goes on with the {left} left." if cause else None


class _Errored(BugquarryError):
    """An outcome of `error` is stored like any other, but shows as a failure."""

    def __init__(self, candidate: Candidate) -> None:
        super().__init__(candidate.reason)
        self.candidate = candidate


def build_candidates(due: list[Candidate], settings: Settings) -> Progress:
    progress = Progress()
    try:
        engine = Engine(settings)
        with engine.translating_errors():
            remove_unstarted(engine)
            ensure_base(engine, base_recipe(settings).base)
    except (EngineError, TransientError) as error:
        return Progress(blocker=error)
    panel = panel_for(settings)
    watcher.get().queued(len(due))
    queue = (c for c in pool.interleaved(due, lambda c: c.repo) if not progress.blocker)
    for candidate, ending in pool.completed(
        queue,
        lambda c: _reproduce.submit(_title(c), partial(_attempt, c, engine, panel)),
        settings.workers,
    ):
        if isinstance(ending, EngineError | UsageError):
            progress.blocker = ending
            continue
        if isinstance(ending, _Pause):
            progress.paused.append(ending.candidate)
            progress.blocker = progress.blocker or ending.blocker
            watcher.get().finished(candidate.instance_id, "paused", ending.candidate.reason)
            continue
        if isinstance(ending, _Errored):
            ending = ending.candidate
        elif isinstance(ending, BaseException):
            failed = Result(candidate=candidate.ended(Outcome.ERROR, redact(str(ending))))
            ending = _store(candidate, failed, settings)
        progress.done.append(ending)
        watcher.get().finished(ending.instance_id, ending.outcome, ending.reason)
        load_spool(settings.home)
    return progress


@dataclass
class _Pause:
    candidate: Candidate
    blocker: Paused | None


def _attempt(candidate: Candidate, engine: Engine, panel: Panel) -> Any:
    """In the UI, the run's state is named after the outcome. Only `error` is a failure."""
    try:
        ended = _store(candidate, attempt(candidate, engine, panel), engine.settings)
    except Paused as pause:
        waiting = candidate.but(reason=str(pause))
        if candidate.outcome == Outcome.PENDING:
            spool.put(engine.settings.home, [Result(candidate=waiting)])
        blocker = None if isinstance(pause, CandidatePaused) else pause
        return Completed(name="Waiting", message=str(pause), data=_Pause(waiting, blocker))
    if ended.outcome == Outcome.ERROR:
        raise _Errored(ended)
    name = ended.outcome.replace("_", " ").capitalize()
    return Completed(name=name, message=redact(ended.reason), data=ended)


def _title(candidate: Candidate) -> str:
    number = candidate.pull_number
    return (
        f"{candidate.repo}#{number}" if number else f"{candidate.repo}@{candidate.fix_commit[:12]}"
    )


def _store(before: Candidate, result: Result, settings: Settings) -> Candidate:
    """Our own failure withdraws no task."""
    if (before.outcome, result.candidate.outcome) != (Outcome.VERIFIED, Outcome.ERROR):
        spool.put(settings.home, [result])
    return result.candidate
