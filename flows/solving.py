"""The solving flow: from tasks to predictions and trajectories."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from bugquarry.errors import CandidatePaused, Paused
from bugquarry.last_used import holding
from bugquarry.llm.transcripts import close_transcripts
from bugquarry.progress import reporter
from bugquarry.records import Task
from bugquarry.secrets import explain
from bugquarry.settings import Settings, load_settings
from bugquarry.text import counted
from flows.runtime import task_runner
from flows.runtime.decorator import flow
from flows.runtime.executor import Executor
from flows.runtime.task_runs import Status, TaskOptions, outcome_status
from solvers.agent import solve_task, with_solver_caps
from solvers.records import Strategy, Trajectory
from solvers.runs import RunFolder, agent_name, folder_name, open_run
from solvers.skills.skill_file import read_skill
from solvers.summary import Solved, describe, summarise
from verifier.context import WorkerContext
from verifier.tasks.platforms import ready_to_run
from verifier.tasks.reading import current_tasks
from warehouse.database import load_spool
from warehouse.dataset import dataset_for


@flow(name="solve")
@holding()
def solve(
    *,
    release: Path | str | None = None,
    ids: list[str] | None = None,
    where: str | None = None,
    limit: int | None = None,
    out: Path | None = None,
    skill: Path | None = None,
    workspace: bool = True,
    trace: bool = True,
    settings: Settings | None = None,
) -> Solved:
    """Run the repair agent on each task that has no trajectory in `out` yet."""
    settings = settings or load_settings()
    model = settings.needed_model()
    strategy = Strategy(skill=read_skill(skill) if skill else "", workspace=workspace, trace=trace)
    dataset = dataset_for(release, settings)
    tasks = list(current_tasks(dataset, dataset.chosen(ids, where)[:limit]))
    out = out or settings.home / "solutions" / folder_name(agent_name(model, strategy))
    return solve_into(open_run(out, model, strategy), tasks, settings)


def solve_into(run: RunFolder, tasks: Sequence[Task], settings: Settings) -> Solved:
    """Attempt the tasks that have no trajectory. However that ends, write the predictions."""
    remaining = [task for task in tasks if not run.read(task)]
    kept = len(tasks) - len(remaining)
    if kept:
        reporter.get().say(f"Keeping {counted(kept, 'earlier attempt')} in {run.path}.")
    try:
        errors = _solve_each(run, remaining, with_solver_caps(settings))
    finally:
        run.write_predictions()
        load_spool(settings.home)
    return summarise(run, tasks, errors)


def _solve_each(run: RunFolder, tasks: list[Task], settings: Settings) -> dict[str, BaseException]:
    """Run a `solve` task for each, until a pause stops them all. Return the errors by task."""
    errors: dict[str, BaseException] = {}

    def work(task: Task, executor: Executor) -> Status:
        subject = run.subject(task)
        trajectory = executor.run(task, partial(_solve_at, task, run.strategy, subject))
        run.write(trajectory)
        close_transcripts(settings.home, subject)
        return _status(trajectory)

    def is_paused() -> bool:
        pauses = [error for error in errors.values() if isinstance(error, Paused)]
        return any(not isinstance(pause, CandidatePaused) for pause in pauses)

    results = task_runner.for_each(
        tasks, work, lambda status: status, TaskOptions("solve"), settings, stop=is_paused
    )
    for task, result in results:
        if isinstance(result, BaseException):
            errors[task.instance_id] = result
            outcome = "paused" if isinstance(result, Paused) else "error"
            reporter.get().finished(task.instance_id, outcome, explain(result))
        else:
            reporter.get().finished(task.instance_id, result.name.replace("_", " "), result.reason)
    return errors


def _solve_at(task: Task, strategy: Strategy, subject: str, context: WorkerContext) -> Trajectory:
    """Attempt one task on a worker, which first pulls or builds the task's image."""
    model = context.judge.model
    assert model
    model.check_budget()
    task = ready_to_run(context.docker, task, context.clone)
    return solve_task(task, strategy, context.docker, model, subject)


def _status(trajectory: Trajectory) -> Status:
    if trajectory.model_patch:
        return outcome_status("patched", describe(trajectory), passed=True)
    return outcome_status("no_patch", describe(trajectory), passed=False)
