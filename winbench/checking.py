"""Proving a task: its reference solution passes, and its wrong one is caught."""

from bugquarry.records import Record
from winbench.running import WineRunner
from winbench.tasks import WinTask


class Checked(Record):
    """What `check` found for one task."""

    task: str
    group: str
    reference_passes: bool
    wrong_fails: bool
    reference_lints: int | None
    reason: str
    log: str


def check_task(task: WinTask, runner: WineRunner) -> Checked:
    """Run both solutions. It must be the tests that catch the wrong one, and not the compiler."""
    reference = runner.run(task, task.reference)
    wrong = runner.run(task.but(calls=[]), task.wrong)
    caught = not wrong.passed and (wrong.compiles or task.group == "general")
    log = reference.log
    if not caught:
        log += f"\n{wrong.log}"
    return Checked(
        task=task.name,
        group=task.group,
        reference_passes=reference.passed,
        wrong_fails=caught,
        reference_lints=reference.lints,
        reason=f"Of the reference, {reference.reason}. Of the wrong solution, {wrong.reason}.",
        log=log.strip(),
    )
