"""The first run of a fix's tests, after the fix. It shows early whether an environment serves."""

from typing import Protocol

from bugquarry.records import Record
from envbuilder.runner.report import TestReport, TestResult
from envbuilder.runner.spec import TestSpec
from verifier.validation.classify import own_tests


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
    """Run the tests after the fix. Use fewer tests, or the mock model server, if they need that."""
    step = "after the fix, run 1"
    test_spec = test_spec.but(seed=1)
    report = run(test_spec, step, patch)
    if report.overran and test_spec.touched and any(test_spec.budgets.values()):
        test_spec = test_spec.but(budgets=dict.fromkeys(test_spec.budgets, 0))
        report = run(test_spec, f"{step}, of its own tests alone", patch)
    plain = FirstRun(test_spec=test_spec, report=report)

    need_a_model = plain.own_report().files_needing_a_model()
    if not need_a_model:
        return plain
    test_spec = test_spec.serving(need_a_model)
    report = run(test_spec, f"{step}, with the mock model server", patch)
    served = FirstRun(test_spec=test_spec, report=report)
    return max(plain, served, key=lambda each: len(each.own_report().having("passed")))
