"""Running the tests of files that a patch changes and the real fix does not. No task lists them."""

from bugquarry.patches import Change
from bugquarry.records import Task
from envbuilder.docker.sandbox import Sandbox
from envbuilder.languages.protocols import Language, Split
from envbuilder.runner.host import run_in, run_tests
from envbuilder.runner.script import eval_script, spec_in


def find_broken_tests(
    box: Sandbox, task: Task, change: Change, paths: list[str], language: Language
) -> list[str]:
    """Return the tests of `paths` that pass with the real fix, and fail twice with the patch.

    `box` must hold the patch already.
    """
    unchanged = Change(change.clone, task.base_commit, task.base_commit)
    nearby = language.select_tests(Split(unchanged, paths, []), box.docker.settings)
    if not nearby.suites:
        return []
    graded = spec_in(task.eval_script)
    test_spec = graded.but(
        suites=nearby.suites,
        related=nearby.related,
        budgets=nearby.budgets,
        configs=nearby.configs | graded.configs,
        touched=[],
        only=None,
    )
    script = eval_script(test_spec, language.driver)
    first = run_in(box, script)
    results = first.tests | first.collection_errors
    if not any(result.status == "failed" for result in results.values()):
        return []
    control = run_tests(box.docker, task.image, script, task.patch)
    suspects = [test for test in control.having("passed") if first.fails(test)]
    if not suspects:
        return []
    second = run_in(box, eval_script(test_spec.narrowed(suspects), language.driver))
    return [test for test in suspects if second.fails(test)]
