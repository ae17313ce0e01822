"""The flow that audits tasks which are stored already."""

from functools import partial
from pathlib import Path
from typing import Literal

from bugquarry.progress import reporter
from bugquarry.records import Record, Task
from bugquarry.secrets import explain
from bugquarry.settings import Settings, load_settings
from flows.runtime import task_runner
from flows.runtime.decorator import flow
from flows.runtime.executor import Executor
from flows.runtime.limits import TEST_RUNS
from flows.runtime.task_runs import Status, TaskOptions
from verifier.tasks.auditing import audit_stored
from verifier.tasks.upkeep import record_audit, tasks_to_audit
from warehouse.dataset import Dataset
from warehouse.splits import Split


class AuditResult(Record):
    """What the audit of one stored task has found."""

    instance_id: str
    split: Split | Literal["error"]
    """Where the next release puts it. After an `error` the task is as it was."""
    reason: str
    flags: list[str] = []
    repairs: list[str] = []
    test_strength: float | None = None
    variants_tried: int | None = None


@flow(name="audit-tasks")
def audit_tasks(
    ids: list[str] | None = None, *, settings: Settings | None = None
) -> list[AuditResult]:
    """Audit the tasks named, or else all. Those with no measured strength come first."""
    settings = settings or load_settings()
    tasks = tasks_to_audit(ids, settings)
    work = partial(_audit, home=settings.home)
    options = TaskOptions("audit", limit=TEST_RUNS)
    results = []
    for task, result in task_runner.for_each(tasks, work, _status, options, settings):
        if isinstance(result, BaseException):
            ended = AuditResult(instance_id=task.instance_id, split="error", reason=explain(result))
        else:
            ended = result
        reporter.get().finished(task.instance_id, ended.split, ended.reason)
        results.append(ended)
    return sorted(results, key=lambda result: result.instance_id)


def _audit(task: Task, executor: Executor, home: Path) -> AuditResult:
    audited = executor.run(task, partial(audit_stored, task))
    record_audit(home, audited)
    placement = Dataset(home).placements([task.instance_id])[task.instance_id]
    facts = audited.task.model_dump(include=set(AuditResult.model_fields))
    return AuditResult(**facts, split=placement.split, reason="; ".join(placement.doubts))


def _status(result: AuditResult) -> Status:
    return Status("passed", result.split, result.reason, result.split)
