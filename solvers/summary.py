"""Summing up what a `solve` run has done."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from bugquarry.errors import InputError
from bugquarry.records import Record, Task
from bugquarry.secrets import explain
from bugquarry.text import counted
from envbuilder.docker.images import StepFailed
from evaluation.metrics import Rate, rate_of
from solvers.records import Trajectory
from solvers.runs import RunFolder

_LASTING_ERRORS = (InputError, StepFailed)


class Solved(Record):
    """What `solve` returns."""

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


def summarise(run: RunFolder, tasks: Sequence[Task], errors: Mapping[str, BaseException]) -> Solved:
    """Return the totals of a run on these tasks. `errors` says why some have no trajectory."""
    trajectories = []
    for task in tasks:
        trajectory = run.read(task)
        if trajectory:
            trajectories.append(trajectory.but(messages=[]))  # They would fill the memory.
    reproduction_rate = None
    if trajectories:
        reproduction_rate = rate_of([trajectory.reproduced for trajectory in trajectories])
    return Solved(
        name=run.name,
        predictions=run.predictions,
        tasks=len(tasks),
        attempted=len(trajectories),
        patched=sum(1 for trajectory in trajectories if trajectory.model_patch),
        reproduction_rate=reproduction_rate,
        cost_usd=round(sum(trajectory.cost_usd for trajectory in trajectories), 6),
        problems=[f"{task}: {explain(error)}" for task, error in errors.items()],
        unworkable=[task for task, error in errors.items() if isinstance(error, _LASTING_ERRORS)],
        finished=len(trajectories) == len(tasks),
    )


def describe(trajectory: Trajectory) -> str:
    """Return one line on how an attempt ended, and what it cost."""
    reproduced = "reproduced" if trajectory.reproduced else "not reproduced"
    steps = counted(trajectory.steps, "step")
    return f"{trajectory.ending}; {reproduced}; {steps}, ${trajectory.cost_usd:.2f}"
