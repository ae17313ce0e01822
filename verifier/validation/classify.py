"""Classifying tests as fail-to-pass, pass-to-pass, broken or flaky, from repeated runs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bugquarry.records import FailureKind, Outcome
from bugquarry.text import shorten
from envbuilder.runner.report import TestReport, TestResult
from envbuilder.runner.spec import TestSpec

_FIXED = ("failed", "passed")
_KEPT = ("passed", "passed")
_BROKEN = ("passed", "failed")
_FAILING = ("failed", "failed")


class Proof(NamedTuple):
    """What the runs so far show: the outcome, and the tests of each class."""

    outcome: Outcome
    reason: str
    fail_to_pass: Sequence[str] = ()
    pass_to_pass: Sequence[str] = ()
    flaky: Sequence[str] = ()
    failure_kind: FailureKind = "exception"
    slowest: float = 0
    """Seconds that the slowest passing test took."""
    failing: Sequence[str] = ()
    """The tests that fail on both sides, and the files that load on neither."""


def is_touched(test: str, test_spec: TestSpec) -> bool:
    """Return whether the fix added or changed this test."""
    return any(
        test == name or test.startswith((f"{name}::", f"{name}[")) for name in test_spec.touched
    )


def own_tests(run: TestReport, test_spec: TestSpec) -> dict[str, TestResult]:
    """Return the tests that the fix touched, or else all in the files that it changed."""
    touched = {test: result for test, result in run.tests.items() if is_touched(test, test_spec)}
    return touched or {t: v for t, v in run.tests.items() if t.split("::")[0] in test_spec.changed}


class TestHistory:
    """Each test's results on both sides of a fix, in the rounds that ran it."""

    def __init__(
        self, test_spec: TestSpec, before: TestReport, after: TestReport, untouched: TestReport
    ) -> None:
        """Take the first round. `untouched` is the base with no patch at all."""
        self._job = test_spec
        self.first_before = before
        self._first_after = after
        self._untouched = untouched
        self._before: defaultdict[str, list[TestResult | None]] = defaultdict(list)
        self._after: defaultdict[str, list[TestResult | None]] = defaultdict(list)
        self.slow: list[str] = []
        """Tests that overran their limit without being shown to hang. They prove nothing."""
        self.add(after.tests | before.tests, before, after)

    def add(self, tests: Iterable[str], before: TestReport, after: TestReport) -> None:
        """Take a round that was to run these tests."""
        for test in tests:
            self._before[test].append(self._before_fix(before, test))
            self._after[test].append(after.result_of(test))

    def contenders(self) -> list[str]:
        """Return the tests that the next round needs: the graded ones, and the broken ones."""
        wanted = (_FIXED, _KEPT, _BROKEN)
        return [test for test, history in self._histories().items() if history in wanted]

    def hanging(self, *, after_fix: bool) -> list[str]:
        """Return the contenders that overran their limit on one side."""
        side = self._after if after_fix else self._before
        return [
            test
            for test in self.contenders()
            if any(result and result.kind == "hang" for result in side[test])
        ]

    def proof(self) -> Proof:
        """Return what the rounds so far show."""
        histories = self._histories()
        fixed = [test for test, history in histories.items() if history == _FIXED]
        kept = [test for test, history in histories.items() if history == _KEPT]
        broken = [test for test, history in histories.items() if history == _BROKEN]
        flaky = [test for test, history in histories.items() if "flaky" in history]
        if broken:
            return Proof(Outcome.REGRESSION, f"the fix breaks {_some(broken)}", flaky=flaky)
        if not fixed:
            return self._without_fail_to_pass(flaky)
        failures = filter(None, (self._before[test][0] for test in fixed))
        kinds = Counter[FailureKind](result.kind or "exception" for result in failures)
        passes = filter(None, (result for test in fixed + kept for result in self._after[test]))
        slowest = max(result.seconds for result in passes)
        reason = f"{len(fixed)} fail-to-pass, {len(kept)} pass-to-pass"
        failing = [test for test, history in histories.items() if history == _FAILING]
        failing += filter(self._fails_on_both_sides, self._first_after.collection_errors)
        if failing:
            reason += f", {len(failing)} failing on both sides"
        kind = kinds.most_common(1)[0][0]
        return Proof(Outcome.VERIFIED, reason, fixed, kept, flaky, kind, slowest, failing)

    def _fails_on_both_sides(self, file: str) -> bool:
        return self._first_after.fails(file) and self.first_before.fails(file)

    def _without_fail_to_pass(self, flaky: list[str]) -> Proof:
        own = own_tests(self._first_after, self._job)
        flaky_own = [test for test in flaky if test in own]
        if flaky_own:
            reason = f"results vary for {_some(flaky_own)}"
            return Proof(Outcome.FLAKY, reason, flaky=flaky)
        hanging = [test for test, result in own.items() if result.kind == "hang"]
        if hanging:
            return Proof(Outcome.TIMEOUT, f"after the fix, time runs out for {_some(hanging)}")
        if self.slow:
            reason = f"no test fails before the fix: {_some(self.slow)} is only slow"
        else:
            reason = _why_none(self.first_before, self._first_after, self._job)
        return Proof(Outcome.NO_FAIL_TO_PASS, reason, flaky=flaky)

    def _histories(self) -> dict[str, tuple[str, str]]:
        return {
            test: (_shared_status(results), _shared_status(self._after[test]))
            for test, results in self._before.items()
            if test not in self.slow
        }

    def _before_fix(self, run: TestReport, test: str) -> TestResult | None:
        """An old test in a file that does not load counts as it did on the untouched base."""
        if run.is_missing(test):
            return TestResult(status="failed", kind="assertion", message="the test does not exist")
        result = run.result_of(test)
        if test not in run.tests and result and not is_touched(test, self._job):
            return self._untouched.tests.get(test, result)
        return result


def _shared_status(results: list[TestResult | None]) -> str:
    """Return the status that all the results share, or else "flaky" or "useless"."""
    statuses = {result.status if result else "absent" for result in results}
    if len(statuses) == 1:
        return statuses.pop()
    return "flaky" if "passed" in statuses else "useless"


def _why_none(before: TestReport, after: TestReport, test_spec: TestSpec) -> str:
    own = own_tests(after, test_spec)
    for file, result in after.collection_errors.items():
        if file not in test_spec.changed:
            continue
        earlier = before.collection_errors.get(file)
        if earlier and earlier.cause == result.cause:
            return f"{file} loads neither before nor after the fix: {result.cause}"
        return f"{file} does not load after the fix: {result.cause}"
    failing = [test for test, result in own.items() if result.status == "failed"]
    if failing:
        first = own[failing[0]]
        if first.needs_the_network:
            return f"there is no network for {_some(failing)}: {first.cause}"
        if before.fails(failing[0]):
            return f"both sides of the fix fail {_some(failing)}: {first.cause}"
        return f"the fix leaves {_some(failing)} failing: {first.cause}"
    if own and all(result.status == "skipped" for result in own.values()):
        return f"its tests are skipped: {next(iter(own.values())).cause}"
    for file, result in before.collection_errors.items():
        if result.status == "skipped" and file in test_spec.changed:
            return f"{file} cannot be run before the fix: {result.cause}"
    unmatched = [
        test for test in own if own[test].status == "passed" and not before.result_of(test)
    ]
    if unmatched:
        return f"before the fix, no test has the id {_some(unmatched)}"
    passing = after.having("passed")
    if len(passing) == 1:
        return "the one test that passes after the fix also passes before it"
    if passing:
        return f"none of the {len(passing)} tests that pass after the fix fails before it"
    return "no test passes after the fix"


def _some(tests: list[str]) -> str:
    more = f" and {len(tests) - 1} more" if tests[1:] else ""
    return shorten(tests[0], 200) + more
