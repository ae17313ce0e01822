"""The smoke test: a few of the project's own tests, which show whether an environment works."""

import re
from collections import Counter
from collections.abc import Callable

from envbuilder.build.environment import BuildFailure
from envbuilder.docker.images import StepFailed
from envbuilder.runner.report import TestReport
from envbuilder.runner.spec import TestSpec

NEARLY_ALL = 0.8
ENOUGH_TESTS = 4
"""Fewer that pass, or that fail alike, say little of the environment."""
_STEP = "The smoke test"


class SmokeTest:
    """Runs small test specs, one after another, until one shows that the environment works."""

    def __init__(self, test_specs: list[TestSpec], run: Callable[[TestSpec, str], TestReport]):
        self._test_specs = test_specs
        self._run_tests = run

    def failure(self, *, thorough: bool) -> BuildFailure | None:
        """Return the errors if no test passes. With `thorough`, do so too if nearly all fail alike.

        Without it, the run ends at the first test that passes.
        """
        reports = []
        for test_spec in self._test_specs:
            reports.append(self._run(test_spec if thorough else test_spec.but(stop_at="passed")))
            if _passes(reports) >= (ENOUGH_TESTS if thorough else 1):
                break
        if _passes(reports):
            return self._common_failure(reports) if thorough else None
        return BuildFailure.of(StepFailed(_STEP, _log_of(reports)))

    def common_failure(self, own: TestReport) -> BuildFailure | None:
        """Return the errors if nearly all tests fail alike, in the project or in the fix's files.

        `own` is how the test files that the fix changed have fared after it.
        """
        reports = [self._run(test_spec) for test_spec in self._test_specs]
        return self._common_failure(reports) or self._failure_in_own_files(reports, own)

    def _run(self, test_spec: TestSpec) -> TestReport:
        report = self._run_tests(test_spec, "smoke test")
        need_a_model = report.files_needing_a_model()
        if need_a_model and not report.having("passed"):
            step = "smoke test, with the mock model server"
            return self._run_tests(test_spec.serving(need_a_model), step)
        return report

    def _common_failure(self, reports: list[TestReport]) -> BuildFailure | None:
        cause = self._common_cause(reports)
        return _failure("nearly every test", cause, reports) if cause else None

    def _failure_in_own_files(
        self, reports: list[TestReport], own: TestReport
    ) -> BuildFailure | None:
        """The base's version of a test file is a control: it needs nothing of the fix."""
        if own.having("passed"):
            return None
        for file in own.files():
            before = [report.of_files([file]) for report in reports]
            cause = self._common_cause(before)
            if cause and cause in own.of_files([file]).causes():
                return _failure(f"nearly every test of {file}", cause, before)
        return None

    def _common_cause(self, reports: list[TestReport]) -> str | None:
        """A file that does not load counts for as many tests as would have run of it."""
        causes: Counter[str] = Counter()
        total = 0
        for test_spec, report in zip(self._test_specs, reports, strict=False):
            weighed = [(result, 1) for result in report.tests.values()]
            weighed += [
                (each, test_spec.per_file or 1) for each in report.collection_errors.values()
            ]
            for result, weight in weighed:
                if result.status == "skipped" or result.needs_the_network:
                    continue
                total += weight
                if result.status == "failed" and result.kind not in ("assertion", "hang"):
                    causes[result.cause] += weight
        for cause, count in causes.most_common(1):
            if count >= max(ENOUGH_TESTS, NEARLY_ALL * total):
                return cause
        return None


def _failure(tests: str, cause: str, reports: list[TestReport]) -> BuildFailure:
    summary = f"{_STEP} failed: {tests} fails before the fix, with {cause}"
    return BuildFailure(step=_STEP, log=_log_of(reports), summary=summary)


def _passes(reports: list[TestReport]) -> int:
    return sum(len(report.having("passed")) for report in reports)


def _log_of(reports: list[TestReport]) -> str:
    """Return the message of one failure for each cause."""
    by_cause: dict[object, str] = {}
    for report in reports:
        for result in (report.collection_errors | report.tests).values():
            if result.status != "passed":
                errors = tuple(re.findall(r"(?m)^E .*", result.message))
                by_cause[errors or result.message] = result.message
    return "\n".join(by_cause.values()) or "error: no test was collected"
