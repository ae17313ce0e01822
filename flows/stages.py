"""The stages as Prefect tasks: each with its own retries, its limit, and an edge to the next."""

from functools import partial
from typing import NamedTuple, cast

from prefect import State

from bugquarry.errors import Paused
from bugquarry.progress import reporter
from bugquarry.records import Outcome
from bugquarry.secrets import explain
from bugquarry.settings import Settings
from flows.runtime.executor import Executor
from flows.runtime.limits import BUILDS, TEST_RUNS, tag_if_limited
from flows.runtime.task_runner import STOPS_THE_RUN
from flows.runtime.task_runs import Status, TaskOptions, as_task, outcome_status, result_of
from miners.clones.finding import clone_for
from verifier.attempt import Attempt
from verifier.context import StageContext, WorkerContext
from verifier.stages.audit import audit
from verifier.stages.build import build
from verifier.stages.judge import judge
from verifier.stages.repair import repair
from verifier.stages.running import Stage, run_stage
from verifier.stages.synthesize import synthesize
from verifier.stages.triage import triage
from verifier.stages.verify import verify


class _Policy(NamedTuple):
    retries: int
    limit: str | None
    needs_docker: bool


_POLICIES: dict[Stage, _Policy] = {
    triage: _Policy(retries=1, limit=None, needs_docker=False),
    # The model's client retries and limits each call by itself.
    judge: _Policy(retries=0, limit=None, needs_docker=False),
    build: _Policy(retries=1, limit=BUILDS, needs_docker=True),
    verify: _Policy(retries=1, limit=TEST_RUNS, needs_docker=True),
    repair: _Policy(retries=1, limit=BUILDS, needs_docker=True),
    synthesize: _Policy(retries=1, limit=TEST_RUNS, needs_docker=True),
    # It comes last, so giving up here would waste all the rest.
    audit: _Policy(retries=2, limit=TEST_RUNS, needs_docker=True),
}


class StageTasks:
    """Runs one candidate's stages, each as a task that depends on the one before."""

    def __init__(self, executor: Executor, settings: Settings) -> None:
        self._executor = executor
        self._settings = settings
        self._upstream: list[State[object]] = []

    def run(self, stage: Stage, attempt: Attempt) -> Attempt:
        """Run a stage. If it still fails after its retries, the candidate ends in `error`."""
        policy = _POLICIES[stage]
        work = self._on_a_worker if policy.needs_docker else self._on_the_coordinator
        limit = tag_if_limited(policy.limit, self._settings)
        options = TaskOptions(stage.__name__, policy.retries, limit)
        task = as_task(partial(work, stage, attempt), _status, attempt.candidate, options)
        reporter.get().stage(attempt.candidate.instance_id, stage.__name__)
        state = cast(State[object], task(wait_for=self._upstream, return_state=True))
        self._upstream = [state]

        result = result_of(state)
        if isinstance(result, Attempt):
            return result
        assert isinstance(result, BaseException)
        if isinstance(result, (Paused, *STOPS_THE_RUN)):
            raise result
        return attempt.ended(Outcome.ERROR, explain(result))

    def _on_a_worker(self, stage: Stage, attempt: Attempt) -> Attempt:
        return self._executor.run(attempt.candidate, partial(run_stage, stage, attempt))

    def _on_the_coordinator(self, stage: Stage, attempt: Attempt) -> Attempt:
        clone = partial(clone_for, attempt.candidate, self._settings)
        context = StageContext(self._settings, self._executor.judge, clone)
        return run_stage(stage, attempt, cast(WorkerContext, context))


def _status(attempt: Attempt) -> Status:
    """Only the stage at which a candidate stops is grey or red."""
    candidate = attempt.candidate
    if attempt.is_rejected or attempt.task:
        return outcome_status(candidate.outcome, candidate.reason, passed=bool(attempt.task))
    if attempt.is_pending:
        return Status("passed", "completed")
    return Status("passed", "completed", f"So far {candidate.outcome}: {candidate.reason}")
