"""Validation: running a fix's tests on both of its sides, in one environment, until they agree."""

import math

from bugquarry.records import Outcome, Record
from envbuilder.runner.in_image.ids import encode_id
from envbuilder.runner.report import TestReport, TestResult, function_of
from envbuilder.runner.spec import GRADING_SEED, TestSpec
from verifier.validation import ids
from verifier.validation.classify import Proof, TestHistory, is_touched
from verifier.validation.first_run import FirstRun, RunTests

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
_PROVISIONAL = (Outcome.VERIFIED, Outcome.REGRESSION)
"""These outcomes stand only once every round has given them."""


class Validation(Record):
    proof: Proof
    first_run: FirstRun
    graded_spec: TestSpec
    """Of a verified fix, the spec that ships: exactly what the last round ran."""
    failures_before_fix: dict[str, TestResult]
    """How each fail-to-pass test failed in the first round."""
    warm: bool = False
    """Whether any of its runs was warm."""
    packages: set[str] | None = None
    """The installed packages that its runs may have imported, if every run could tell."""


class VariesWhenWarm(Exception):
    """A test's results vary, and some of them came from a warm run, which may be the cause."""


class _Overran(Exception):
    """A run overran a cap."""


class _Restart(Exception):
    """Validation must start again with this spec, which has other ids or a larger budget."""

    def __init__(self, test_spec: TestSpec) -> None:
        super().__init__()
        self.test_spec = test_spec


def validate(run: RunTests, first: FirstRun, patch: str) -> Validation:
    """Run all the rounds that follow a first run, and return what they prove."""
    restarts = 0
    while True:
        rounds = _Rounds(run, first, patch, may_restart=restarts < _MAX_RESTARTS)
        try:
            proof = rounds.run_all()
        except _Overran as overran:
            proof = Proof(Outcome.TIMEOUT, f"the test run {overran}")
        except _Restart as restart:
            restarts += 1
            report = run(restart.test_spec, "after the fix, run 1 again", patch)
            first = FirstRun(test_spec=restart.test_spec, report=report)
            continue
        return Validation(
            proof=proof,
            first_run=first,
            graded_spec=rounds.graded_spec,
            failures_before_fix=rounds.failures_before_fix,
            warm=rounds.warm,
            packages=rounds.packages,
        )


class _Rounds:
    """The three rounds of one validation. Each runs the tests before the fix and after it."""

    def __init__(self, run: RunTests, first: FirstRun, patch: str, *, may_restart: bool) -> None:
        self._run_tests = run
        self._first_after = first.report
        self._spec = first.test_spec
        self._patch = patch
        self._may_restart = may_restart
        self._suspects_tried: set[str] = set()
        self.graded_spec = first.test_spec
        self.failures_before_fix: dict[str, TestResult] = {}
        self._reports = [first.report]

    @property
    def warm(self) -> bool:
        return any(report.warm for report in self._reports)

    @property
    def packages(self) -> set[str] | None:
        if not all(report.packages for report in self._reports):
            return None
        return {package for report in self._reports for package in report.packages}

    def run_all(self) -> Proof:
        history = self._first_round()
        if history.proof().outcome == Outcome.NO_FAIL_TO_PASS:
            self._restart_if_changed(self._with_changed_files_whole())
        self._set_slow_tests_aside(history)
        if history.proof().outcome not in _PROVISIONAL:
            return history.proof()

        another_day = self._spec.but(seed=2, clock_shift=CLOCK_SHIFT).narrowed(history.contenders())
        after = self._round(history, another_day, "run 2, on another day")
        self._restart_if_changed(ids.across_runs(self._spec, self._first_after, after))

        # A test may depend on one that has just been left out, so the last round must drop none.
        for _ in range(MAX_FINAL_ROUNDS):
            if history.proof().outcome not in _PROVISIONAL:
                return history.proof()
            tests = history.contenders()
            self.graded_spec = self._final_spec(history.proof()).narrowed(tests)
            self._round(history, self.graded_spec, "run 3, as the task ships", fresh=True)
            self._try_siblings_of_flaky_tests(history)
            if history.contenders() == tests:
                return self._unless_ids_are_unfair(history)
        reason = f"its tests still vary after {MAX_FINAL_ROUNDS} runs of the final script"
        return Proof(Outcome.FLAKY, reason, flaky=history.proof().flaky)

    def _first_round(self) -> TestHistory:
        after = _unless_stopped(self._first_after)
        ran = [test for test, result in after.tests.items() if result.status != "skipped"]
        broken = [
            file for file, result in after.collection_errors.items() if result.status == "failed"
        ]
        before = TestReport()
        if ran or broken:
            before = self._run(self._spec.narrowed(ran + broken), "before the fix, run 1", "")
        self._restart_if_changed(ids.across_sides(self._spec, before, after))

        not_collected = [
            test for test in ran if test not in before.tests and before.result_of(test)
        ]
        old_tests = [test for test in not_collected if not is_touched(test, self._spec)]
        history = TestHistory(self._spec, before, after, self._run_on_the_base(old_tests))
        self.failures_before_fix = before.results_of(history.proof().fail_to_pass)
        return history

    def _run_on_the_base(self, tests: list[str]) -> TestReport:
        """Run tests as they were before `test_patch`, with which their file does not load."""
        if not tests:
            return TestReport()
        report = self._run(self._spec.on_the_base(tests), "on the untouched base", "")
        results = {test: report.tests.get(self._spec.former_id(test)) for test in tests}
        return TestReport(tests={test: result for test, result in results.items() if result})

    def _with_changed_files_whole(self) -> TestSpec:
        """Return the spec with no budget for a changed file whose budget ran out."""
        cut = set(self._first_after.cut) & set(self._spec.changed)
        budgets = {
            file: tests
            for file, tests in self._spec.budgets.items()
            if tests == 0 or encode_id(file) not in cut  # A budget of 0 follows an overrun.
        }
        return self._spec.but(budgets=budgets)

    def _set_slow_tests_aside(self, history: TestHistory) -> None:
        """Give far more time to the tests that pass on one side and overrun on the other."""
        limit = HANG_PATIENCE * self._final_spec(history.proof()).test_timeout
        for side, patch in (("before", ""), ("after", self._patch)):
            hanging = history.hanging(after_fix=side == "after")
            if not hanging:
                continue
            tried = hanging[:MAX_HANGS]
            patient = self._spec.but(test_timeout=limit).narrowed(tried)
            report = self._run(patient, f"{side} the fix, with {limit:g} s for each test", patch)
            history.slow += [
                test for test in hanging if test not in tried or not report.fails(test)
            ]

    def _try_siblings_of_flaky_tests(self, history: TestHistory) -> None:
        """Run the other cases of a flaky test function under many more seeds, once."""
        functions = {function_of(test) for test in history.proof().flaky} - self._suspects_tried
        self._suspects_tried |= functions
        for seed in SEEDS_FOR_SUSPECTS:
            suspects = [test for test in history.contenders() if function_of(test) in functions]
            if not suspects:
                return
            reseeded = self.graded_spec.but(seed=seed).narrowed(suspects)
            self._round(history, reseeded, f"seed {seed}, for the siblings of flaky tests")

    def _unless_ids_are_unfair(self, history: TestHistory) -> Proof:
        """Return the proof, unless another right fix would give a graded test another id."""
        proof = history.proof()
        unfair = ids.named_by_the_fix(self._spec, history.first_before, proof.fail_to_pass)
        if unfair:
            reason = f"{unfair[0]} exists only after the fix, under a name that the fix chose"
            return Proof(Outcome.NO_FAIL_TO_PASS, reason, flaky=proof.flaky)
        return proof

    def _final_spec(self, proof: Proof) -> TestSpec:
        limit = max(self._spec.test_timeout, math.ceil(HEADROOM * proof.slowest))
        return self._spec.but(seed=GRADING_SEED, budgets={}, test_timeout=limit)

    def _round(
        self, history: TestHistory, test_spec: TestSpec, name: str, *, fresh: bool = False
    ) -> TestReport:
        """Run a spec on both sides, and add that to the history. Return the run after the fix."""
        before = self._run(test_spec, f"before the fix, {name}", "", fresh=fresh)
        after = self._run(test_spec, f"after the fix, {name}", self._patch, fresh=fresh)
        history.add(test_spec.only or [], before, after)
        flaky = history.proof().flaky
        if flaky and self.warm:
            raise VariesWhenWarm(f"results vary for {flaky[0]}")
        return after

    def _run(
        self, test_spec: TestSpec, step: str, patch: str, *, fresh: bool = False
    ) -> TestReport:
        report = self._run_tests(test_spec, step, patch, fresh=fresh)
        self._reports.append(report)
        return _unless_stopped(report)

    def _restart_if_changed(self, test_spec: TestSpec) -> None:
        if test_spec != self._spec and self._may_restart:
            raise _Restart(test_spec)


def _unless_stopped(report: TestReport) -> TestReport:
    if report.stopped:
        raise _Overran(report.log.splitlines()[-1].removeprefix("error: "))
    return report
