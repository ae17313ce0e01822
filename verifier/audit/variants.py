"""Asking, as cheaply as can be, how another version of a fix fares under its task's tests."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from envbuilder.languages.protocols import VariesCode
from envbuilder.runner.report import TestReport
from envbuilder.runner.spec import TestSpec
from verifier.audit.proved_task import ProvedTask
from verifier.validation.first_run import RunTests
from verifier.validation.validate import HANG_PATIENCE


class Verdict(NamedTuple):
    """What one variant's run has shown."""

    failed: list[str]
    """The tests that did not pass. A run that stopped early adds those that it left out."""
    loads: bool
    """Whether every test file loaded or compiled."""
    builds: bool
    """Whether no test failed because the variant is not valid code."""
    failure_log: str = ""
    crash_log: str = ""
    """The messages of the failures that are no assertion's."""


@dataclass
class Budget:
    """The seconds that an audit's runs may still take, in time that ignores the machine's load."""

    seconds: float

    @property
    def is_spent(self) -> bool:
        return self.seconds <= 0

    def charge(self, report: TestReport) -> None:
        in_tests = sum(test.seconds for test in report.tests.values())
        self.seconds -= max(report.cpu_seconds, in_tests)
        if report.stopped:
            self.seconds = 0


@dataclass
class _Shortcut:
    """A warm run that may settle a variant early. Its failures count if the real fix passes it."""

    test_spec: TestSpec
    real_fix_passes: bool | None = None


class VariantRunner:
    """Runs a task's graded tests with other patches in place of its fix."""

    def __init__(self, run: RunTests, proved: ProvedTask, budget: Budget) -> None:
        """`run` may be warm unless it is asked for a fresh container."""
        self.budget = budget
        self._run_tests = run
        self._task = proved.task
        language = proved.fix.language
        self._broken_code = language.broken_code if isinstance(language, VariesCode) else None
        # Many variants hang, and each would otherwise take a grader's whole limit.
        limit = math.ceil(HANG_PATIENCE * max(proved.slowest, 1))
        self._graded = proved.test_spec.but(test_timeout=min(limit, proved.test_spec.test_timeout))
        self._shortcuts: list[_Shortcut] = []
        """The fail-to-pass tests come first, and all the tests last."""
        if proved.warm_seed is not None:
            graded = self._graded.but(seed=proved.warm_seed)
            if proved.task.PASS_TO_PASS:
                self._shortcuts.append(_Shortcut(graded.narrowed(proved.task.FAIL_TO_PASS)))
            self._shortcuts.append(_Shortcut(graded))

    def judge(self, patch: str, step: str) -> Verdict:
        """Run the graded tests up to their first failure."""
        for shortcut in self._shortcuts:
            verdict = self._try(shortcut, patch, step, stop_early=True)
            if verdict and (verdict.failed or shortcut is self._shortcuts[-1]):
                return verdict
        return self._run(self._graded.but(stop_at="failed"), patch, step, fresh=True)

    def demands_of(self, patch: str, step: str) -> Verdict:
        """Run every fail-to-pass test. The others pass on the base, and so demand nothing new."""
        for shortcut in self._shortcuts:
            verdict = self._try(shortcut, patch, step, stop_early=False)
            if verdict:
                return verdict
        return self._run(self._graded, patch, step, fresh=True)

    def _try(
        self, shortcut: _Shortcut, patch: str, step: str, *, stop_early: bool
    ) -> Verdict | None:
        """Return a shortcut's verdict, or None if its failures cannot be blamed on the patch."""
        if shortcut.real_fix_passes is False:
            return None
        test_spec = shortcut.test_spec.but(stop_at="failed" if stop_early else None)
        verdict = self._run(test_spec, patch, step)
        if verdict.failed and shortcut.real_fix_passes is None:
            control = self._run(test_spec, self._task.patch, "the real fix, as a control")
            shortcut.real_fix_passes = not control.failed
        if shortcut.real_fix_passes is False:
            return None
        return verdict

    def _run(self, test_spec: TestSpec, patch: str, step: str, *, fresh: bool = False) -> Verdict:
        report = self._run_tests(test_spec, step, patch, fresh=fresh)
        self.budget.charge(report)
        passed = set(report.having("passed"))
        failed = [test for test in test_spec.only or [] if test not in passed]
        loads = not report.collection_errors
        results = report.results_of(failed).values()
        is_broken = any(result.kind in ("import", "compile") for result in results)
        if self._broken_code:
            is_broken |= any(self._broken_code.search(result.message) for result in results)
        builds = not failed or (loads and not is_broken)
        messages = dict.fromkeys(result.message for result in results)
        crash_log = "\n".join(result.message for result in results if result.kind != "assertion")
        return Verdict(failed, loads, builds, "\n".join(messages) or report.log[-2000:], crash_log)
