"""Proving the tasks: each reference passes, and each wrong solution is caught."""

from functools import partial
from pathlib import Path

from bugquarry.last_used import holding
from bugquarry.records import Record
from bugquarry.settings import Settings, load_settings
from envbuilder.docker.client import DockerClient
from flows.runtime.decorator import flow
from flows.winbench.steps import run_each, tasks_for
from winbench.running import Bench
from winbench.tasks import Task


class Checked(Record):
    task: str
    group: str
    reference_passes: bool
    wrong_fails: bool
    reference_lints: int | None
    reason: str
    log: str


@flow(name="winbench-check")
@holding()
def check(
    *,
    folders: list[Path] | None = None,
    general: Path | None = None,
    names: list[str] | None = None,
    settings: Settings | None = None,
) -> list[Checked]:
    settings = settings or load_settings()
    tasks = tasks_for(folders, general, names)
    bench = Bench(DockerClient(settings))
    return run_each({task.name: partial(_check, task, bench) for task in tasks}, _told, settings)


def _check(task: Task, bench: Bench) -> Checked:
    """Only the tests may catch a task's wrong solution: neither the compiler nor a rule."""
    right, wrong = (
        bench.verdict(task, task.reference),
        bench.verdict(task.but(calls=[]), task.wrong),
    )
    caught = not wrong.passed and (wrong.compiles or task.group == "general")
    return Checked(
        task=task.name,
        group=task.group,
        reference_passes=right.passed,
        wrong_fails=caught,
        reference_lints=right.lints,
        reason=f"Of the reference, {right.reason}. Of the wrong solution, {wrong.reason}.",
        log="\n".join([right.log, "" if caught else wrong.log]).strip(),
    )


def _told(it: Checked) -> tuple[str, str]:
    return ("proved", "") if it.reference_passes and it.wrong_fails else ("failed", it.reason)
