"""The grading flow: from a file of predictions, or the real fixes, to grades and a report."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

from bugquarry.last_used import holding
from bugquarry.progress import reporter
from bugquarry.records import Grade, Task
from bugquarry.secrets import explain
from bugquarry.settings import Settings, load_settings
from evaluation.grading import grade_patches
from evaluation.grading_run import Graded, GradingRun, PatchToTest
from evaluation.prediction_set import load_predictions
from evaluation.run_store import current_results
from flows.runtime import task_runner
from flows.runtime.choose_executor import executor_for
from flows.runtime.decorator import flow
from flows.runtime.executor import Executor
from flows.runtime.limits import TEST_RUNS
from flows.runtime.task_runs import Status, TaskOptions, outcome_status
from judges.configured import judge_for
from verifier.context import WorkerContext
from verifier.tasks.platforms import ready_to_run
from verifier.tasks.reading import current_facts, current_tasks
from warehouse.database import load_spool
from warehouse.dataset import dataset_for


@flow(name="grade")
@holding()
def grade(
    predictions: Path | None = None,
    *,
    release: Path | str | None = None,
    ids: list[str] | None = None,
    where: str | None = None,
    name: str | None = None,
    fresh: bool = False,
    out: Path | None = None,
    settings: Settings | None = None,
) -> Graded:
    """Grade a file of predictions, or with no file the real fixes. `name` replaces the model's."""
    settings = settings or load_settings()
    dataset = dataset_for(release, settings)
    if out:
        _check_writable(out.parent)
    submitted = load_predictions(predictions, name, dataset, dataset.chosen(ids, where))
    tasks = list(current_tasks(dataset, submitted.by_task))

    run = GradingRun(submitted, tasks, settings, fresh=fresh)
    if run.to_test:
        _check_executor(settings)
    run.start()
    for graded in grade_each(run.to_test, settings):
        run.record(graded)
    run.judge_resolved(judge_for(settings))
    load_spool(settings.home)

    facts = current_facts(dataset, submitted.chosen)
    stored = current_results(dataset, submitted.chosen)
    return run.write_report(facts, stored, out, dataset.name() if dataset.release else None)


def grade_each(patches: list[PatchToTest], settings: Settings) -> Iterator[Grade]:
    """Run a `grade` task for each patch, and yield the grades as they finish."""
    tasks = [patch.task for patch in patches]
    blanks = {patch.task.instance_id: patch.grade for patch in patches}

    def work(task: Task, executor: Executor) -> Grade:
        return executor.run(task, partial(grade_at, blanks[task.instance_id], task))

    options = TaskOptions("grade", limit=TEST_RUNS)
    for task, result in task_runner.for_each(tasks, work, _status, options, settings):
        if isinstance(result, BaseException):
            result = blanks[task.instance_id].but(reason=explain(result), patch="")
        yield result
        reporter.get().finished(task.instance_id, result.status, result.reason)


def grade_at(blank: Grade, task: Task, context: WorkerContext) -> Grade:
    """Grade one patch on a worker, which first pulls or builds the task's image."""
    task = ready_to_run(context.docker, task, context.clone)
    return grade_patches([blank], task, context.docker)[0]


def _status(grade: Grade) -> Status:
    return outcome_status(grade.status, grade.reason, passed=grade.status == "resolved")


def _check_writable(folder: Path) -> None:
    """Fail now, and not after hours, if the report cannot be written."""
    folder.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=folder).close()


def _check_executor(settings: Settings) -> None:
    """Fail before any stored grade is replaced, if there is no machine to grade on."""
    with executor_for(settings) as executor:
        executor.slots()
