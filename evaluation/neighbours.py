"""The tests of code that a patch changes and the real fix does not. No task lists them."""

from bugquarry.patches import Change
from bugquarry.records import Task
from envbuilder.docker.sandbox import Sandbox
from envbuilder.languages.protocols import Language, Split
from envbuilder.runner.host import run_in, run_tests
from envbuilder.runner.script import eval_script, spec_in


def broken_nearby(
    box: Sandbox, task: Task, change: Change, paths: list[str], language: Language
) -> list[str]:
    """Those that pass with the real fix, and fail twice with the patch that `box` holds."""
    unchanged = Change(change.clone, task.base_commit, task.base_commit)
    near = language.select_tests(Split(unchanged, paths, []), box.docker.settings)
    if not near.suites:
        return []
    graded = spec_in(task.eval_script)
    test_spec = graded.but(
        suites=near.suites,
        related=near.related,
        budgets=near.budgets,
        configs=near.configs | graded.configs,
        touched=[],
        only=None,
    )
    script = eval_script(test_spec, language.driver)
    first = run_in(box, script)
    if not any(v.status == "failed" for v in (first.tests | first.collection_errors).values()):
        return []
    sound = run_tests(box.docker, task.image, script, task.patch).having("passed")
    suspects = [test for test in sound if first.fails(test)]
    second = (
        run_in(box, eval_script(test_spec.narrowed(suspects), language.driver))
        if suspects
        else first
    )
    return [test for test in suspects if second.fails(test)]
