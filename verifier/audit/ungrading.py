"""Tests that should not be graded, and proving the task again without them."""

from pathlib import PurePosixPath
from urllib.parse import unquote

from bugquarry.records import Finding
from envbuilder.runner.report import function_of
from verifier.audit.details import Detail
from verifier.audit.flags import FLAKY_NEIGHBOURS, REJECTS_RIGHT_FIX
from verifier.audit.proved_task import ProvedTask
from verifier.audit.state import Audit
from verifier.audit.variants import Budget, Verdict
from verifier.validation.classify import is_touched
from verifier.validation.first_run import RunTests


def stop_grading_dependent_tests(audit: Audit) -> None:
    """Take out the tests that fail only through others. Any that must stay remain in doubt."""
    findings = _dependent_tests(audit.proved, audit.run, audit.budget)
    if not stop_grading(audit, findings):
        audit.findings += [finding.but(cured=False, ungraded=[]) for finding in findings]


def stop_grading(audit: Audit, findings: list[Finding]) -> bool:
    """Take the findings' tests out, and return True, if the task holds without them."""
    smaller = _proved_without(findings, audit.proved, audit.run) if findings else None
    if smaller:
        audit.change_to(smaller)
        audit.findings += findings
    return smaller is not None


def _dependent_tests(proved: ProvedTask, run: RunTests, budget: Budget) -> list[Finding]:
    """Return a finding for the fail-to-pass tests that fail only through other failing tests.

    A test is suspected if the fix did not touch it, or if its failure arose outside its own file.
    """
    suspects = [test for test in proved.task.FAIL_TO_PASS if _is_suspect(test, proved)]
    if budget.is_spent or len(suspects) in (0, len(proved.task.FAIL_TO_PASS)):
        return []
    step = "before the fix, without some of the failing tests"
    alone = proved.test_spec.narrowed(suspects + proved.task.PASS_TO_PASS)
    if proved.warm_seed is not None:
        report = run(alone.but(seed=proved.warm_seed), step, "")
        budget.charge(report)
        if set(suspects).isdisjoint(report.having("passed")):
            return []
    report = run(alone, step, "", fresh=True)
    budget.charge(report)
    passed = [test for test in report.having("passed") if test in suspects]
    if not passed:
        return []
    reason = f"Before the fix, {passed[0]} fails only when other tests have failed."
    return [Finding(flag=FLAKY_NEIGHBOURS, reason=reason, cured=True, ungraded=passed)]


def _is_suspect(test: str, proved: ProvedTask) -> bool:
    failure = proved.failures.get(test)
    if not failure or failure.kind in ("import", "compile", "hang"):
        return False
    if proved.fix.language.compiles:  # Its ids name targets, and no files.
        return not is_touched(test, proved.test_spec)
    file = PurePosixPath(unquote(test.partition("::")[0])).name
    return not is_touched(test, proved.test_spec) or file not in failure.message


def tests_apart(detail: Detail, verdict: Verdict | None) -> list[Finding]:
    """Return a finding for the tests that demand something for which the statement never asks."""
    if not verdict or not verdict.failed or not verdict.loads:
        return []
    if detail.only_for is not None and not detail.only_for.issuperset(verdict.failed):
        return []
    reason = f"{verdict.failed[0]} demands {detail.description}, which is apart from the statement."
    return [Finding(flag=REJECTS_RIGHT_FIX, reason=reason, cured=True, ungraded=verdict.failed)]


def _proved_without(
    findings: list[Finding], proved: ProvedTask, run: RunTests
) -> ProvedTask | None:
    """Return the task without the findings' tests, or None if it then proves nothing.

    A test goes with all the cases of its function, as a recheck would bring a single one back.
    """
    functions = {function_of(test) for finding in findings for test in finding.ungraded}
    graded = proved.task.FAIL_TO_PASS + proved.task.PASS_TO_PASS
    smaller = proved.without({test for test in graded if function_of(test) in functions})
    task = smaller.task
    if not task.FAIL_TO_PASS:
        return None
    after = run(smaller.test_spec, "after the fix, with fewer tests", task.patch, fresh=True)
    if not set(after.having("passed")).issuperset(task.FAIL_TO_PASS + task.PASS_TO_PASS):
        return None
    before = run(smaller.test_spec, "before the fix, with fewer tests", "", fresh=True)
    if not all(before.fails(test) or before.is_missing(test) for test in task.FAIL_TO_PASS):
        return None
    return smaller
