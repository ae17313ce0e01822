"""Asking, as cheaply as can be, whether another version of a fix would resolve its task."""

from typing import NamedTuple

from envbuilder.build.builder import EnvironmentBuilder
from envbuilder.build.environment import Environment
from envbuilder.runner.spec import TestSpec
from verifier.validation.validate import Validation


class Verdict(NamedTuple):
    resolves: bool
    seconds: float
    """What the answer cost, in time that does not depend on the machine's load."""
    stopped: bool
    """Whether a run overran a cap."""


class VariantRunner:
    """Runs a verified fix's graded tests on its variants. Each run stops at its first failure."""

    def __init__(
        self,
        builder: EnvironmentBuilder,
        environment: Environment,
        validation: Validation,
        real_fix: str,
    ) -> None:
        self._builder = builder
        self._environment = environment
        self._warm = validation.warm
        graded = validation.graded_spec.but(stop_at="failed")
        self._specs = [graded]
        if not self._warm:
            return
        # The graded tests have held under this seed too, and a parent with it is already running.
        graded = graded.but(seed=validation.first_run.test_spec.seed)
        self._specs = [graded]
        # Most variants fail one of these few. They can go first if they need no other test.
        fail_to_pass = graded.narrowed(validation.proof.fail_to_pass)
        step = "after the fix, its fail-to-pass tests alone"
        if validation.proof.pass_to_pass and self._run(fail_to_pass, real_fix, step).resolves:
            self._specs.insert(0, fail_to_pass)

    def judge(self, patch: str, step: str) -> Verdict:
        """Return whether every graded test passes with this patch in place of the fix."""
        seconds = 0.0
        for test_spec in self._specs:
            verdict = self._run(test_spec, patch, step)
            seconds += verdict.seconds
            if not verdict.resolves:
                break
        return verdict._replace(seconds=seconds)

    def _run(self, test_spec: TestSpec, patch: str, step: str) -> Verdict:
        report = self._builder.run_tests(
            self._environment, test_spec, step, patch, fresh=not self._warm, warm=self._warm
        )
        in_tests = sum(test.seconds for test in report.tests.values())
        resolves = set(report.having("passed")).issuperset(test_spec.only or [])
        return Verdict(resolves, max(report.cpu_seconds, in_tests), report.stopped)
