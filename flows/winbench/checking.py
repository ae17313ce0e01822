"""The flow that proves winbench's tasks."""

from functools import partial
from pathlib import Path

from bugquarry.last_used import holding
from bugquarry.settings import Settings, load_settings
from flows.runtime.decorator import flow
from flows.runtime.task_runs import Status
from flows.winbench.steps import run_each
from winbench.checking import Checked, check_task
from winbench.running import start_runner
from winbench.selecting import select_tasks


@flow(name="winbench-check")
@holding()
def check(
    *,
    folders: list[Path] | None = None,
    general: Path | None = None,
    names: list[str] | None = None,
    settings: Settings | None = None,
) -> list[Checked]:
    """Check that each task's reference solution passes, and that its wrong one fails."""
    settings = settings or load_settings()
    tasks = select_tasks(folders, general, names)
    runner = start_runner(settings)
    work = {task.name: partial(check_task, task, runner) for task in tasks}
    return run_each("check", work, _status, settings)


def _status(checked: Checked) -> Status:
    if checked.reference_passes and checked.wrong_fails:
        return Status("passed", "proved")
    return Status("rejected", "not proved", checked.reason)
