"""Running the tests of files that a patch changes and the real fix does not. No task lists them."""

from bugquarry.patches import Change
from envbuilder.languages.protocols import Split
from evaluation.patch_runs import PatchRunner, RunSpec


def find_broken_tests(
    runner: PatchRunner, run_with_patch: RunSpec, change: Change, paths: list[str]
) -> list[str]:
    """Return the tests of `paths` that pass with the real fix, and fail twice with the patch."""
    task = runner.task
    unchanged = Change(change.clone, task.base_commit, task.base_commit)
    nearby = runner.language.select_tests(Split(unchanged, paths, []), runner.docker.settings)
    if not nearby.suites:
        return []
    test_spec = runner.test_spec.but(
        suites=nearby.suites,
        related=nearby.related,
        budgets=nearby.budgets,
        configs=nearby.configs | runner.test_spec.configs,
        touched=[],
        only=None,
    )
    first = run_with_patch(test_spec)
    results = first.tests | first.collection_errors
    if not any(result.status == "failed" for result in results.values()):
        return []
    control = runner.run(test_spec, task.patch)
    suspects = [test for test in control.having("passed") if first.fails(test)]
    if not suspects:
        return []
    second = run_with_patch(test_spec.narrowed(suspects))
    return [test for test in suspects if second.fails(test)]
