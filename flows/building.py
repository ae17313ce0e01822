"""Judging, building and verifying candidates, a few at a time."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

from bugquarry.errors import (
    BugquarryError,
    CandidatePaused,
    DockerError,
    Paused,
    TransientError,
    UsageError,
)
from bugquarry.progress import reporter
from bugquarry.records import Candidate, Outcome, Result
from bugquarry.secrets import explain
from bugquarry.settings import Settings
from bugquarry.text import counted
from envbuilder.docker import recipe
from flows.runtime import task_runner
from flows.runtime.executor import Executor
from flows.runtime.task_runs import Status, TaskOptions
from verifier.attempt import attempt
from verifier.context import WorkerContext
from verifier.queue.intake import sorted_by_rules
from verifier.tasks.platforms import may_be_foreign, mismatch
from warehouse import queries, spool
from warehouse.database import load_spool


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


def build_candidates(
    due: list[Candidate], settings: Settings, *, build_all: bool = False
) -> Progress:
    progress = Progress()
    step = partial(_reproduce, settings=settings, build_all=build_all)
    try:
        for candidate, ending in task_runner.for_each(
            due,
            step,
            lambda _: Status("passed", "done"),
            TaskOptions("reproduce"),
            settings,
            stop=lambda: bool(progress.blocker),
        ):
            _note(progress, candidate, ending, settings)
    except (DockerError, TransientError, UsageError) as error:
        progress.blocker = error
    return progress


def _note(progress: Progress, candidate: Candidate, ending: Any, settings: Settings) -> None:
    if isinstance(ending, _Pause):
        progress.paused.append(ending.candidate)
        progress.blocker = progress.blocker or ending.blocker
        reporter.get().finished(candidate.instance_id, "paused", ending.candidate.reason)
        return
    if isinstance(ending, _Errored):
        ending = ending.candidate
    elif isinstance(ending, BaseException):
        failed = Result(candidate=candidate.ended(Outcome.ERROR, explain(ending)))
        ending = _store(candidate, failed, settings)
    progress.done.append(ending)
    reporter.get().finished(ending.instance_id, ending.outcome, ending.reason)
    load_spool(settings.home)


@dataclass
class _Pause:
    candidate: Candidate
    blocker: Paused | None


def _reproduce(
    candidate: Candidate, executor: Executor, settings: Settings, build_all: bool
) -> Any:
    """In the UI, the run's state is named after the outcome. Only `error` is a failure."""
    try:
        result = _turned_away(candidate, settings, build_all)
        ended = _store(
            candidate, result or executor.run(candidate, partial(_attempt, candidate)), settings
        )
    except Paused as pause:
        waiting = candidate.but(reason=str(pause))
        if candidate.outcome == Outcome.PENDING:
            spool.put(settings.home, [Result(candidate=waiting)])
        blocker = None if isinstance(pause, CandidatePaused) else pause
        return _Pause(waiting, blocker)
    if ended.outcome == Outcome.ERROR:
        raise _Errored(ended)
    return ended


def _turned_away(candidate: Candidate, settings: Settings, build_all: bool) -> Result | None:
    """One that has only been sifted meets the other rules now."""
    if candidate.language or candidate.outcome != Outcome.PENDING:
        return None
    found = sorted_by_rules(candidate, settings)
    if found.outcome == Outcome.PENDING or (build_all and found.outcome == Outcome.NEEDS_TEST):
        return None
    return Result(candidate=found)


def _attempt(candidate: Candidate, context: WorkerContext) -> Result:
    result = attempt(candidate.but(clone=str(context.clone())), context.docker, context.judge)
    return result.but(candidate=result.candidate.but(clone=candidate.clone))


def _store(before: Candidate, result: Result, settings: Settings) -> Candidate:
    """Record the result, unless it would withdraw a task without having run the task's tests.

    Only rechecks, on several days, withdraw a task for an environment that does not build.
    """
    untested = (Outcome.ERROR, Outcome.ENV_FAILED, Outcome.NEEDS_TEST)
    why = None
    if before.outcome == Outcome.VERIFIED and result.candidate.outcome in untested:
        why = "the retry ran no proof"
    elif before.outcome == Outcome.VERIFIED and not result.task:
        why = _failed_elsewhere(result.candidate, settings)
    if why:
        reporter.get().say(f"{before.instance_id} keeps its task, as {why}.")
    else:
        spool.put(settings.home, [result])
    return result.candidate


def _failed_elsewhere(retried: Candidate, settings: Settings) -> str | None:
    """Return how the platform of a failed retry differs from its stored task's, if it does."""
    here = retried.dockerfile and recipe.parse(retried.dockerfile).platform
    task = queries.result_of(settings.home, retried.instance_id).task if here else None
    if here and task and may_be_foreign(task.platform, here):
        return mismatch(task.platform, here)
    return None
