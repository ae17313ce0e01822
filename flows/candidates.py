"""Taking candidates through the stages, a few at a time, each as one Prefect task."""

from functools import partial

from bugquarry.errors import CandidatePaused, DockerError, Paused, TransientError, UsageError
from bugquarry.progress import reporter
from bugquarry.records import Candidate, Outcome, Result
from bugquarry.secrets import explain
from bugquarry.settings import Settings
from disk.leftovers import remove_leftovers
from flows.runtime.executor import Executor
from flows.runtime.task_runner import for_each
from flows.runtime.task_runs import Status, TaskOptions, outcome_status
from flows.stages import StageTasks
from verifier.pipeline import attempt_candidate
from verifier.queue.batches import Progress, batches_of_distinct_fixes
from verifier.queue.results import store_pause, store_result
from warehouse.database import load_spool

_CANDIDATE = TaskOptions("candidate", retries=0)


def attempt_all(due: list[Candidate], settings: Settings, *, build_all: bool = False) -> Progress:
    """Attempt one candidate for each fix, and its next copy where that one fails."""
    progress = Progress()
    work = partial(_attempt, settings=settings, build_all=build_all)
    for batch in batches_of_distinct_fixes(due, progress, settings):
        results = for_each(
            batch, work, _status, _CANDIDATE, settings, stop=lambda: bool(progress.blocker)
        )
        try:
            for candidate, result in results:
                _note(progress, candidate, result, settings)
        except (DockerError, TransientError, UsageError) as error:
            progress.blocker = error
    load_spool(settings.home)
    if due:
        remove_leftovers(settings)
    return progress


def _attempt(
    candidate: Candidate, executor: Executor, settings: Settings, build_all: bool
) -> Candidate:
    """Run a candidate's stages, store the result, and return the candidate with its outcome."""
    only_prefiltered = candidate.outcome == Outcome.PENDING and not candidate.language
    result = attempt_candidate(
        candidate,
        settings,
        StageTasks(executor, settings).run,
        build_untested=build_all or not only_prefiltered,
    )
    store_result(candidate, result, settings)
    return result.candidate


def _status(candidate: Candidate) -> Status:
    is_verified = candidate.outcome == Outcome.VERIFIED
    return outcome_status(candidate.outcome, candidate.reason, passed=is_verified)


def _note(
    progress: Progress, candidate: Candidate, result: Candidate | BaseException, settings: Settings
) -> None:
    """Add a finished candidate to the run's progress, and tell the operator."""
    if isinstance(result, Paused):
        progress.paused.append(store_pause(candidate, result, settings))
        if not isinstance(result, CandidatePaused):
            progress.blocker = progress.blocker or result
        reporter.get().finished(candidate.instance_id, "paused", str(result))
        return
    if isinstance(result, BaseException):
        result = candidate.ended(Outcome.ERROR, explain(result))
        store_result(candidate, Result(candidate=result), settings)
    progress.done[result.instance_id] = result
    reporter.get().finished(result.instance_id, result.outcome, result.reason)
