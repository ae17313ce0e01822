"""The tests of code that a patch changes and the real fix does not. No task lists them."""

from typing import Any

from bugquarry.patches import Change
from bugquarry.records import Task
from envbuilder.language import Language, Split
from envbuilder.sandbox import Sandbox
from envbuilder.testrun import eval_script, job_in, run_in, run_tests


def broken_nearby(
    box: Sandbox, task: Task, change: Change, paths: list[str], language: Language[Any]
) -> list[str]:
    """Those that pass with the real fix, and fail twice with the patch that `box` holds."""
    unchanged = Change(change.clone, task.base_commit, task.base_commit)
    near = language.select_tests(Split(unchanged, paths, []), box.engine.settings)
    if not near.suites:
        return []
    graded = job_in(task.eval_script)
    job = graded.but(
        suites=near.suites,
        related=near.related,
        budgets=near.budgets,
        configs=near.configs | graded.configs,
        touched=[],
        only=None,
    )
    script = eval_script(job, language.driver)
    first = run_in(box, script)
    if not any(v.status == "failed" for v in (first.tests | first.unloaded).values()):
        return []
    sound = run_tests(box.engine, task.image, script, task.patch).having("passed")
    suspects = [test for test in sound if first.fails(test)]
    second = (
        run_in(box, eval_script(job.narrowed(suspects), language.driver)) if suspects else first
    )
    return [test for test in suspects if second.fails(test)]
