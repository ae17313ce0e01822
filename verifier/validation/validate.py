"""Running a fix's tests on both of its sides, in one environment."""

import math
from typing import Protocol

from bugquarry.records import Outcome
from envbuilder.runner.in_image.runner import encode_id
from envbuilder.runner.report import TestReport, function_of
from envbuilder.runner.spec import GRADING_SEED, TestSpec
from verifier.validation import ids
from verifier.validation.classify import Evidence, Proof, is_touched, own_tests

MAX_FINAL_ROUNDS = 4
SEEDS_FOR_SUSPECTS = range(3, 13)
"""The further rounds of a test whose sibling parameters are flaky."""
CLOCK_SHIFT = ((400 * 24 + 7) * 60 + 11) * 60 + 13
"""Seconds ahead for the second round. Year, month, day, weekday and time all differ."""
HEADROOM = 4
"""A grader's machine may be this many times slower than ours."""
HANG_PATIENCE = 5
"""A test hangs only if it overruns so many times its limit. Otherwise it is merely slow."""
MAX_HANGS = 3
_MAX_RESTARTS = 3
_UNDECIDED = (Outcome.VERIFIED, Outcome.REGRESSION)
"""These outcomes stand only once every round has given them."""


class Runner(Protocol):
    def __call__(
        self, test_spec: TestSpec, step: str, patch: str, /, *, once: bool = False
    ) -> TestReport:
        """Run a job after applying `patch`. With `once`, the container is a fresh one."""


class _Stopped(Exception):
    """A run overran a cap."""


class _Restart(Exception):
    """The proof must start again with this job, which has other ids or a larger budget."""

    def __init__(self, test_spec: TestSpec) -> None:
        super().__init__()
        self.test_spec = test_spec


class Trial:
    """One run comes first and the rest on demand, so a poor environment is noticed early."""

    def __init__(self, run: Runner, test_spec: TestSpec, patch: str) -> None:
        self._run = run
        self.test_spec = test_spec.but(seed=1)
        self.patch = patch
        self.graded_spec = test_spec
        """Once the fix is verified, the job that ships: exactly what the last round ran."""
        self.failure = ""
        """What the fail-to-pass tests said before the fix, once they are proved."""
        self._proof: Proof | None = None
        self._restarts = 0
        self.first_run = run(self.test_spec, "after the fix, run 1", patch)
        if self.first_run.overran and test_spec.touched and any(test_spec.budgets.values()):
            self.test_spec = self.test_spec.but(budgets=dict.fromkeys(test_spec.budgets, 0))
            self.first_run = run(
                self.test_spec, "after the fix, run 1, of its own tests alone", patch
            )
        self._offer_provider()

    def _offer_provider(self) -> None:
        """Give the stand-in provider to the files that missed one, if more tests then pass."""
        alone = self._own(self.first_run)
        needy = alone.missed_a_provider()
        if not needy:
            return
        test_spec = self.test_spec.serving(needy)
        served = self._run(test_spec, "after the fix, run 1, with the provider", self.patch)
        if len(self._own(served).having("passed")) > len(alone.having("passed")):
            self.test_spec = test_spec
            self.first_run = served

    def _own(self, run: TestReport) -> TestReport:
        files = {
            file: verdict
            for file, verdict in run.collection_errors.items()
            if file in self.test_spec.changed
        }
        return TestReport(tests=own_tests(run, self.test_spec), collection_errors=files)

    @property
    def trouble(self) -> str:
        """What kept the fix's own tests from passing after it. The environment may be to blame."""
        own = self._own(self.first_run)
        return "\n".join(
            each.message for each in (own.collection_errors | own.tests).values() if each.kind
        )

    @property
    def lack(self) -> str:
        """The trouble, where the tests do not load or lack a module."""
        own = self._own(self.first_run)
        return (
            self.trouble
            if own.collection_errors or "import" in (v.kind for v in own.tests.values())
            else ""
        )

    @property
    def proof(self) -> Proof:
        # Not `cached_property`: in Python 3.11 it has one lock for all objects, so for all workers.
        while not self._proof:
            try:
                self._proof = self._prove()
            except _Stopped as stopped:
                self._proof = Proof(Outcome.TIMEOUT, f"the test run {stopped}")
            except _Restart as restart:
                self._restarts += 1
                self.test_spec = restart.test_spec
                step = "after the fix, run 1 again"
                self.first_run = self._run(self.test_spec, step, self.patch)
        return self._proof

    def _prove(self) -> Proof:
        evidence = self._first_round()
        if evidence.proof().outcome == Outcome.NO_FAIL_TO_PASS:
            self._restart_if_changed(self._with_changed_files_whole())
        self._set_slow_tests_aside(evidence)
        if evidence.proof().outcome not in _UNDECIDED:
            return evidence.proof()

        another_day = self.test_spec.but(seed=2, clock_shift=CLOCK_SHIFT).narrowed(
            evidence.in_play()
        )
        after = self._round(evidence, another_day, "run 2, on another day")
        self._restart_if_changed(ids.across_runs(self.test_spec, self.first_run, after))

        # A test may lean on one that has just been left out, so the last round drops none.
        for _ in range(MAX_FINAL_ROUNDS):
            if evidence.proof().outcome not in _UNDECIDED:
                return evidence.proof()
            tests = evidence.in_play()
            self.graded_spec = self._final_job(evidence.proof()).narrowed(tests)
            self._round(evidence, self.graded_spec, "run 3, as the task ships", once=True)
            self._try_suspects(evidence)
            if evidence.in_play() == tests:
                return self._unless_unfair(evidence)
        reason = f"its tests still waver after {MAX_FINAL_ROUNDS} runs of the final script"
        return Proof(Outcome.FLAKY, reason, flaky=evidence.proof().flaky)

    def _with_changed_files_whole(self) -> TestSpec:
        """Return the job with no budget for a changed file whose budget ran out."""
        cut = set(self.first_run.cut) & set(self.test_spec.changed)
        budgets = {
            file: tests
            for file, tests in self.test_spec.budgets.items()
            if tests == 0 or encode_id(file) not in cut  # A budget of 0 follows an overrun.
        }
        return self.test_spec.but(budgets=budgets)

    def _unless_unfair(self, evidence: Evidence) -> Proof:
        """Return the proof, unless another right fix would give a graded test another id."""
        proof = evidence.proof()
        unfair = ids.named_by_the_fix(self.test_spec, evidence.first_before, proof.fail_to_pass)
        if unfair:
            reason = f"{unfair[0]} exists only after the fix, under a name that the fix chose"
            return Proof(Outcome.NO_FAIL_TO_PASS, reason, flaky=proof.flaky)
        return proof

    def _first_round(self) -> Evidence:
        after = _whole(self.first_run)
        ran = [test for test, verdict in after.tests.items() if verdict.status != "skipped"]
        broken = [
            file for file, verdict in after.collection_errors.items() if verdict.status == "failed"
        ]
        before = TestReport()
        if ran or broken:
            before = _whole(
                self._run(self.test_spec.narrowed(ran + broken), "before the fix, run 1", "")
            )
        self._restart_if_changed(ids.across_sides(self.test_spec, before, after))

        collection_errors = [
            test for test in ran if test not in before.tests and before.verdict(test)
        ]
        untouched = self._on_the_base(
            [test for test in collection_errors if not is_touched(test, self.test_spec)]
        )
        evidence = Evidence(self.test_spec, before, after, untouched)
        verdicts = filter(None, map(before.verdict, evidence.proof().fail_to_pass))
        self.failure = "\n".join(dict.fromkeys(verdict.message for verdict in verdicts))
        return evidence

    def _on_the_base(self, tests: list[str]) -> TestReport:
        """Run tests as they were before `test_patch`, with which their file does not load."""
        if not tests:
            return TestReport()
        run = _whole(self._run(self.test_spec.on_the_base(tests), "on the untouched base", ""))
        verdicts = {test: run.tests.get(self.test_spec.former_id(test)) for test in tests}
        return TestReport(tests={test: verdict for test, verdict in verdicts.items() if verdict})

    def _set_slow_tests_aside(self, evidence: Evidence) -> None:
        """Give far more time to the tests that pass on one side and overrun on the other."""
        limit = HANG_PATIENCE * self._final_job(evidence.proof()).test_timeout
        for side, patch in (("before", ""), ("after", self.patch)):
            hanging = evidence.hanging(after_fix=side == "after")
            if not hanging:
                continue
            tried = hanging[:MAX_HANGS]
            test_spec = self.test_spec.but(test_timeout=limit).narrowed(tried)
            run = _whole(
                self._run(test_spec, f"{side} the fix, with {limit:g} s for each test", patch)
            )
            evidence.slow += [test for test in hanging if test not in tried or not run.fails(test)]

    def _try_suspects(self, evidence: Evidence) -> None:
        """Run the tests whose sibling parameters are flaky under many more seeds, once."""
        doubted = {function_of(test) for test in evidence.proof().flaky} - evidence.cleared
        evidence.cleared |= doubted
        for seed in SEEDS_FOR_SUSPECTS:
            suspects = [test for test in evidence.in_play() if function_of(test) in doubted]
            if not suspects:
                return
            test_spec = self.graded_spec.but(seed=seed).narrowed(suspects)
            self._round(evidence, test_spec, f"seed {seed}, for the siblings of flaky tests")

    def _final_job(self, proof: Proof) -> TestSpec:
        limit = max(self.test_spec.test_timeout, math.ceil(HEADROOM * proof.slowest))
        return self.test_spec.but(seed=GRADING_SEED, budgets={}, test_timeout=limit)

    def _round(
        self, evidence: Evidence, test_spec: TestSpec, name: str, *, once: bool = False
    ) -> TestReport:
        """Run a job on both sides, and add that to the evidence. Return the run after the fix."""
        before = _whole(self._run(test_spec, f"before the fix, {name}", "", once=once))
        after = _whole(self._run(test_spec, f"after the fix, {name}", self.patch, once=once))
        evidence.add(test_spec.only or [], before, after)
        return after

    def _restart_if_changed(self, test_spec: TestSpec) -> None:
        if test_spec != self.test_spec and self._restarts < _MAX_RESTARTS:
            raise _Restart(test_spec)


def _whole(run: TestReport) -> TestReport:
    if run.stopped:
        raise _Stopped(run.log.splitlines()[-1].removeprefix("error: "))
    return run
