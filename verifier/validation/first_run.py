"""The first run of a fix's tests, after the fix. It shows early whether an environment serves."""

import re
from typing import Protocol

from bugquarry.records import Record
from envbuilder.runner.report import TestReport, TestResult
from envbuilder.runner.spec import TestSpec
from verifier.validation.classify import own_tests

_HOST_NAME = re.compile(
    r"""(?<=[/"'@])(?:[a-z0-9-]{1,63}\.){1,6}(?:com|org|net|io|ai|app|co|dev|edu|gov)(?![\w.-])"""
)
_EXAMPLE_HOSTS = ("example.com", "www.example.com", "example.org", "example.net")
_MAX_HOSTS = 100


class RunTests(Protocol):
    def __call__(
        self, test_spec: TestSpec, step: str, patch: str, /, *, fresh: bool = False
    ) -> TestReport:
        """Run tests after applying `patch`. With `fresh`, they get a container of their own."""


class FirstRun(Record):
    test_spec: TestSpec
    report: TestReport

    @property
    def has_a_pass(self) -> bool:
        return bool(self.report.having("passed"))

    @property
    def failure_log(self) -> str:
        """What kept the fix's own tests from passing. The environment may be to blame."""
        own = self.own_report()
        results = (own.collection_errors | own.tests).values()
        return "\n".join(result.message for result in results if result.kind)

    @property
    def own_statuses(self) -> set[str]:
        own = self.own_report()
        return {result.status for result in (own.collection_errors | own.tests).values()}

    @property
    def own_log(self) -> str:
        """Why any of the fix's own tests failed or was skipped."""
        return _log_of(self.own_report(), ("failed", "skipped"))

    @property
    def whole_log(self) -> str:
        """The same, and why any other test failed."""
        return f"{self.own_log}\n{_log_of(self.report, ('failed',))}"

    @property
    def import_errors(self) -> str | None:
        """The failure log, if the fix's own tests do not load or lack a module."""
        own = self.own_report()
        lacks_a_module = any(result.kind == "import" for result in own.tests.values())
        if own.collection_errors or lacks_a_module:
            return self.failure_log or None
        return None

    def own_report(self) -> TestReport:
        """Return the part of the report that is about the tests which the fix changed."""
        files: dict[str, TestResult] = {
            file: result
            for file, result in self.report.collection_errors.items()
            if file in self.test_spec.changed
        }
        return TestReport(tests=own_tests(self.report, self.test_spec), collection_errors=files)


def first_run(run: RunTests, test_spec: TestSpec, patch: str) -> FirstRun:
    """Run the tests after the fix. Run fewer, or with stand-ins for the network, if need be."""
    step = "after the fix, run 1"
    test_spec = test_spec.but(seed=1)
    report = run(test_spec, step, patch)
    if report.overran and test_spec.touched and any(test_spec.budgets.values()):
        test_spec = test_spec.but(budgets=dict.fromkeys(test_spec.budgets, 0))
        report = run(test_spec, f"{step}, of its own tests alone", patch)
    best = FirstRun(test_spec=test_spec, report=report)

    def better_of_both(other: TestSpec, difference: str) -> FirstRun:
        again = FirstRun(test_spec=other, report=run(other, f"{step}, {difference}", patch))
        return max(best, again, key=_progress)

    need_a_model = best.own_report().files_needing_a_model()
    if need_a_model:
        best = better_of_both(test_spec.serving(need_a_model), "with the mock model server")
    if _lacking_a_host(best):
        named = [*_EXAMPLE_HOSTS, *_HOST_NAME.findall(f"{best.own_log}\n{test_spec.test_patch}")]
        hosts = list(dict.fromkeys(named))[:_MAX_HOSTS]
        best = better_of_both(best.test_spec.but(hosts=hosts), "with addresses for hosts' names")
    return best


def _progress(first: FirstRun) -> tuple[int, int]:
    """A test that gets past a host's name may fail over something that an autofix can cure."""
    return len(first.own_report().having("passed")), -_lacking_a_host(first)


def _lacking_a_host(first: FirstRun) -> int:
    own = first.own_report()
    return sum(result.needs_a_host for result in (own.collection_errors | own.tests).values())


def _log_of(report: TestReport, statuses: tuple[str, ...]) -> str:
    lines = []
    for test, result in (report.collection_errors | report.tests).items():
        if result.status == "failed" and result.kind == "assertion":
            lines.append(f"FAILED {test}")  # Its parameters may name a program that it lacks.
        if result.status in statuses:
            lines.append(result.message)
    return "\n".join(lines)
