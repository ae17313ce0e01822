"""The flow that verifies released tasks again, and withdraws those that no longer hold."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from bugquarry.progress import reporter
from bugquarry.records import Outcome, Recheck, Task
from bugquarry.secrets import explain
from bugquarry.settings import Settings, load_settings
from flows.runtime import task_runner
from flows.runtime.decorator import flow
from flows.runtime.executor import Executor
from flows.runtime.limits import BUILDS
from flows.runtime.task_runs import Status, TaskOptions, outcome_status
from verifier.tasks.examination import Examination, examine, has_left_its_registry
from verifier.tasks.images import is_published
from verifier.tasks.recheck import CheckResult
from verifier.tasks.upkeep import forget_published_image, record_recheck, tasks_to_recheck


@flow(name="recheck-tasks")
def recheck_tasks(
    ids: list[str] | None = None, *, settings: Settings | None = None
) -> list[Recheck]:
    """Recheck the tasks named, or else the released ones that were proved longest ago."""
    return recheck_sample(ids, settings or load_settings())


def recheck_sample(ids: list[str] | None, settings: Settings) -> list[Recheck]:
    """Do the work of `recheck_tasks` inside a flow that is already running."""
    tasks = tasks_to_recheck(ids, settings)
    work = partial(_recheck, home=settings.home)
    options = TaskOptions("recheck", limit=BUILDS)
    rechecks = []
    for task, result in task_runner.for_each(tasks, work, _status, options, settings):
        if isinstance(result, BaseException):
            failed = Examination(CheckResult(Outcome.ERROR, explain(result)))
            recheck = record_recheck(settings.home, task, failed, datetime.now(UTC))
        else:
            recheck = result
        reporter.get().finished(task.instance_id, recheck.outcome, recheck.reason)
        rechecks.append(recheck)
    return rechecks


def _recheck(task: Task, executor: Executor, home: Path) -> Recheck:
    if is_published(task) and executor.run(task, partial(has_left_its_registry, task)):
        task = forget_published_image(home, task)
    examination = executor.run(task, partial(examine, task))
    return record_recheck(home, task, examination, datetime.now(UTC))


def _status(recheck: Recheck) -> Status:
    holds = recheck.outcome == Outcome.VERIFIED
    return outcome_status(recheck.outcome, recheck.reason, passed=holds)
