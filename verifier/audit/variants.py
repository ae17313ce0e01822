"""Asking, as cheaply as can be, whether another version of a fix would resolve its task."""

from dataclasses import dataclass
from typing import NamedTuple

from envbuilder.runner.spec import TestSpec
from verifier.validation.first_run import RunTests
from verifier.validation.validate import Validation


class Verdict(NamedTuple):
    resolves: bool
    seconds: float
    """What the answer cost, in time that does not depend on the machine's load."""
    stopped: bool
    """Whether a run overran a cap."""


@dataclass
class _Shortcut:
    """A warm run that may settle a variant early. Its failures count if the real fix passes it."""

    test_spec: TestSpec
    has_all_tests: bool
    real_fix_passes: bool | None = None


class VariantRunner:
    """Runs a verified fix's graded tests on its variants. Each run stops at its first failure."""

    def __init__(self, run: RunTests, validation: Validation, real_fix: str) -> None:
        """`run` may be warm unless it is asked for a fresh container."""
        self._run_tests = run
        self._real_fix = real_fix
        self._graded = validation.graded_spec.but(stop_at="failed")
        self._shortcuts: list[_Shortcut] = []
        if validation.warm:
            # The graded tests have held under this seed too, and a parent with it is running.
            graded = self._graded.but(seed=validation.first_run.test_spec.seed)
            if validation.proof.pass_to_pass:
                fail_to_pass = graded.narrowed(validation.proof.fail_to_pass)
                self._shortcuts.append(_Shortcut(fail_to_pass, has_all_tests=False))
            self._shortcuts.append(_Shortcut(graded, has_all_tests=True))

    def judge(self, patch: str, step: str) -> Verdict:
        """Return whether every graded test passes with this patch in place of the fix."""
        seconds = 0.0
        for shortcut in self._shortcuts:
            if shortcut.real_fix_passes is False:
                continue
            verdict = self._run(shortcut.test_spec, patch, step)
            seconds += verdict.seconds
            is_settled = shortcut.has_all_tests if verdict.resolves else self._can_blame(shortcut)
            if is_settled:
                return verdict._replace(seconds=seconds)
        verdict = self._run(self._graded, patch, step, fresh=True)
        return verdict._replace(seconds=seconds + verdict.seconds)

    def _can_blame(self, shortcut: _Shortcut) -> bool:
        if shortcut.real_fix_passes is None:
            control = self._run(shortcut.test_spec, self._real_fix, "the real fix, as a control")
            shortcut.real_fix_passes = control.resolves
        return shortcut.real_fix_passes

    def _run(self, test_spec: TestSpec, patch: str, step: str, *, fresh: bool = False) -> Verdict:
        report = self._run_tests(test_spec, step, patch, fresh=fresh)
        in_tests = sum(test.seconds for test in report.tests.values())
        resolves = set(report.having("passed")).issuperset(test_spec.only or [])
        return Verdict(resolves, max(report.cpu_seconds, in_tests), report.stopped)
