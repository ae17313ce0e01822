"""The solving flow: tasks to predictions and trajectories."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from bugquarry.errors import CandidatePaused, InputError, Paused
from bugquarry.last_used import holding
from bugquarry.llm.transcripts import close_transcripts
from bugquarry.progress import reporter
from bugquarry.records import Record, Task
from bugquarry.secrets import explain
from bugquarry.settings import Settings, load_settings
from bugquarry.text import counted
from envbuilder.docker.images import StepFailed
from evaluation.metrics import Rate, rate_of
from flows.runtime import task_runner
from flows.runtime.decorator import flow
from flows.runtime.executor import Executor
from flows.runtime.task_runs import Status, TaskOptions
from solvers.agent import solve_task
from solvers.records import Strategy, Trajectory
from solvers.runs import RunFolder, name_of
from solvers.skills.skill_file import read_skill
from verifier.context import WorkerContext
from verifier.tasks.platforms import ready_to_run
from verifier.tasks.reading import current_tasks
from warehouse.database import load_spool
from warehouse.dataset import dataset_for


class Solved(Record):
    name: str
    predictions: Path
    tasks: int
    attempted: int
    patched: int
    reproduction_rate: Rate | None
    cost_usd: float
    problems: list[str]
    unworkable: list[str]
    """The tasks on which another run would fail alike, as where an image no longer builds."""
    finished: bool


@flow(name="solve")
@holding()
def solve(
    *,
    release: Path | str | None = None,
    ids: list[str] | None = None,
    limit: int | None = None,
    out: Path | None = None,
    skill: Path | None = None,
    workspace: bool = True,
    trace: bool = True,
    settings: Settings | None = None,
) -> Solved:
    """A task that has its trajectory in `out` is not attempted again."""
    settings = settings or load_settings()
    model = settings.needed_model()
    strategy = Strategy(skill=read_skill(skill) if skill else "", workspace=workspace, trace=trace)
    dataset = dataset_for(release, settings)
    tasks = list(current_tasks(dataset, dataset.chosen(ids)[:limit]))
    out = out or settings.home / "solutions" / folder_name(name_of(model, strategy))
    return solve_into(RunFolder(out, model, strategy), tasks, settings)


def folder_name(name: str) -> str:
    return re.sub(r"[^\w+-]+", "_", name, flags=re.ASCII)[-200:]


def solve_into(run: RunFolder, tasks: Sequence[Task], settings: Settings) -> Solved:
    due = [task for task in tasks if not run.read(task)]
    if earlier := len(tasks) - len(due):
        reporter.get().say(f"Keeping {counted(earlier, 'earlier attempt')} in {run.path}.")
    try:
        failures = _attempt_all(run, due, settings)
    finally:
        run.write_predictions()
        load_spool(settings.home)
    found = [each.but(messages=[]) for each in map(run.read, tasks) if each]
    shown = [bool(each.reproduction and each.reproduction.reproduced) for each in found]
    return Solved(
        name=run.name,
        predictions=run.predictions,
        tasks=len(tasks),
        attempted=len(found),
        patched=sum(bool(each.model_patch) for each in found),
        reproduction_rate=rate_of(shown) if shown else None,
        cost_usd=round(sum(each.cost_usd for each in found), 6),
        problems=[f"{name}: {explain(error)}" for name, error in failures.items()],
        unworkable=[
            name for name, it in failures.items() if isinstance(it, InputError | StepFailed)
        ],
        finished=len(found) == len(tasks),
    )


def _attempt_all(run: RunFolder, due: list[Task], settings: Settings) -> dict[str, BaseException]:
    """Returns why some have no trajectory."""
    limits = {"agent_steps": settings.solve_steps, "candidate_cap": settings.solve_cap}
    failures: dict[str, BaseException] = {}

    def step(task: Task, executor: Executor) -> tuple[str, str]:
        trajectory = executor.run(task, partial(_attempt, task, run.strategy, run.subject(task)))
        run.write(trajectory)
        close_transcripts(settings.home, run.subject(task))
        return "patched" if trajectory.model_patch else "no patch", _told(trajectory)

    def is_paused() -> bool:
        pauses = [each for each in failures.values() if isinstance(each, Paused)]
        return any(not isinstance(each, CandidatePaused) for each in pauses)

    limited = settings.model_copy(update=limits)
    for task, ending in task_runner.for_each(
        due,
        step,
        lambda told: Status("passed", *told),
        TaskOptions("solve"),
        limited,
        stop=is_paused,
    ):
        if isinstance(ending, BaseException):
            failures[task.instance_id] = ending
            ending = (
                "paused" if isinstance(ending, Paused) else "error",
                explain(ending),
            )
        reporter.get().finished(task.instance_id, *ending)
    return failures


def _attempt(task: Task, strategy: Strategy, subject: str, context: WorkerContext) -> Trajectory:
    assert context.judge.model
    context.judge.model.check_budget()
    task = ready_to_run(context.docker, task, context.clone)
    return solve_task(task, strategy, context.docker, context.judge.model, subject)


def _told(it: Trajectory) -> str:
    shown = "reproduced" if it.reproduction and it.reproduction.reproduced else "not reproduced"
    return f"{it.ending}; {shown}; {counted(it.steps, 'step')}, ${it.cost_usd:.2f}"
