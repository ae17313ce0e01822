"""Checking a test that we wrote: does it show the bug, honestly, and every time?"""

from contextlib import ExitStack
from typing import NamedTuple

from bugquarry.edits import Edit
from bugquarry.records import Judgement, Outcome
from bugquarry.text import shorten
from envbuilder.build.builder import EnvironmentBuilder
from envbuilder.build.environment import Environment
from envbuilder.languages.protocols import PlacedTest, WritesTests
from envbuilder.runner.report import TestReport, TestResult
from envbuilder.runner.spec import TestSpec
from judges.faithful import FAITHFUL, FailingTest
from judges.judge import Judge
from verifier.labels import case_of
from verifier.triage.rules import Fix, Rejected, code_paths, fix_of
from verifier.triage.splitting import source_edits, variant_patch
from verifier.validation.environments import Validator
from verifier.validation.validate import Validation

MAX_TEST_CHARACTERS = 40_000


class ProvedTest(NamedTuple):
    """A test that we wrote, and that makes its fix a task."""

    text: str
    files: dict[str, str]
    """What it adds to the fix's tree."""
    fix: Fix
    """The fix with those files."""
    environment: Environment
    validation: Validation
    judgement: Judgement | None


class TestRefused(Exception):
    """The message tells the test's writer what is wrong with it."""

    def __init__(
        self, why: str, *reports: tuple[str, TestReport], unfaithful: bool = False
    ) -> None:
        super().__init__(why)
        self.reports = reports
        self.unfaithful = unfaithful


class NoTestHolds(Exception):
    """Every way to a test has failed."""

    def __init__(self, why: str, *, unfaithful: bool = False) -> None:
        super().__init__(why)
        self.unfaithful = unfaithful


class TestChecker(ExitStack):
    """Checks one test after another for a fix. It holds their git objects until it is closed."""

    def __init__(
        self, builder: EnvironmentBuilder, fix: Fix, writer: WritesTests, environment: Environment
    ) -> None:
        super().__init__()
        self.builder = builder
        self.fix = fix
        self.writer = writer
        self.environment = environment.but(reused=False)
        """An autofix that one test needed stays for the next."""
        code = code_paths(fix.split)
        self.code_edits = [edit for edit in source_edits(fix.split) if edit.path in code]

    def prove(self, text: str, judges: list[Judge]) -> ProvedTest:
        """Return the test's proof. Of the judges, the first to decide counts.

        Raises `TestRefused`, or `Rejected` if the fix turns out to break another test.
        """
        check_lint(text, self.writer, self.fix, self.code_edits)
        placed = self.writer.place_test(self.fix.split, text.rstrip() + "\n")
        fix, test_spec = self._fix_with(placed)

        alone = only_the_new_file(test_spec, placed).but(
            watched=[edit.path for edit in self.code_edits]
        )
        screening = Validator(self.builder, alone, fix.patch)
        self.environment = screening.try_environments(self.environment)[-1]
        after = screening.run_first(self.environment).report
        before = self.builder.run_tests(self.environment, alone, "before the fix")
        failures = _failures_before_fix(before, after)
        failure_log = "\n\n".join(f"{test}\n{each.message}" for test, each in failures.items())
        self._check_reachability(alone.narrowed(failures), failure_log)
        kind = next(iter(failures.values())).kind or "exception"
        case = case_of(self.builder.candidate, self.fix)
        judgement = self._ask_if_faithful(FailingTest(case, text, failure_log, kind), judges)

        validation = Validator(self.builder, test_spec, fix.patch).validate(self.environment)
        proof = validation.proof
        if proof.outcome == Outcome.REGRESSION:
            raise Rejected(Outcome.REGRESSION, proof.reason)
        if not failures.keys() & proof.fail_to_pass:
            raise TestRefused(f"it does not hold when run again: {proof.reason}")
        return ProvedTest(text, placed.files, fix, self.environment, validation, judgement)

    def _fix_with(self, placed: PlacedTest) -> tuple[Fix, TestSpec]:
        """Return the fix as if it had shipped the test, and the spec of all its tests."""
        change = self.fix.split.change
        extended = self.enter_context(change.rewritten(change.fix, placed.files))
        fix = fix_of(extended, self.builder.settings)
        if not fix.test_spec or placed.name not in fix.test_spec.changed:
            raise TestRefused("it has no test that would run")
        return fix, fix.test_spec.serving([placed.name]).but(written=[placed.path])

    def _check_reachability(self, failing: TestSpec, failure_log: str) -> None:
        """Refuse a test that still passes when every changed line ends the process."""
        probed = self.writer.reachability_probes(self.code_edits, failure_log)
        if not probed:
            return
        patch = variant_patch(self.fix.split, probed)
        step = "with reachability probes in the fix"
        report = self.builder.run_tests(self.environment, failing, step, patch, fresh=True)
        passed = report.having("passed")
        if passed:
            why = f"{passed[0]} never executes a line that the fix changes"
            raise TestRefused(why, unfaithful=True)

    def _ask_if_faithful(self, evidence: FailingTest, judges: list[Judge]) -> Judgement | None:
        name = self.builder.candidate.instance_id
        judgement = None
        for judge in judges:
            judgement = judge.decide(FAITHFUL, evidence, name, name).judgements["faithful"]
            if judgement.answer == "no":
                why = f"it does not show the issue: {judgement.reason}"
                raise TestRefused(why, unfaithful=True)
            if judgement.answer:
                break
        return judgement


def check_lint(text: str, writer: WritesTests, fix: Fix, code_edits: list[Edit]) -> None:
    """Refuse a test that is too long or cannot be parsed, or whose text shows that it cheats."""
    if len(text) > MAX_TEST_CHARACTERS:
        raise TestRefused(f"it is longer than {MAX_TEST_CHARACTERS:,} characters")
    try:
        fault = writer.lint_test(text, fix.split.change.base, code_edits)
    except ValueError as error:
        raise TestRefused(str(error)) from None
    if fault:
        raise TestRefused(fault, unfaithful=True)


def check_no_shortcut(*reports: TestReport) -> None:
    """Refuse a test that has read the source as text in one of these runs, or has skipped."""
    results = [
        result
        for report in reports
        for result in (report.tests | report.collection_errors).values()
    ]
    for result in results:
        if result.read:
            why = f"it inspects source text, by reading {result.read}"
            raise TestRefused(why, unfaithful=True)
    for result in results:
        if result.status == "skipped" and result.kind != "compile":
            raise TestRefused(f"it skips: {shorten(result.message, 200)}", unfaithful=True)


def only_the_new_file(test_spec: TestSpec, placed: PlacedTest) -> TestSpec:
    """Return the spec that runs the new test file and nothing else."""
    touched = [name for name in test_spec.touched if name.split("::")[0] == placed.name]
    return test_spec.narrowed([placed.name]).but(only=None, changed=[placed.name], touched=touched)


def _failures_before_fix(before: TestReport, after: TestReport) -> dict[str, TestResult]:
    """Return how the new tests fail before the fix. Refuse them unless all pass after it."""
    check_no_shortcut(before, after)
    reports = (("before", before), ("after", after))
    if not after.tests or after.tests.keys() - after.having("passed"):
        raise TestRefused("it does not pass after the fix", *reports)
    failures = {}
    for test in after.tests:
        earlier = before.result_of(test)
        if earlier and earlier.status == "failed":
            failures[test] = earlier
    if not failures:
        raise TestRefused("it does not fail before the fix", *reports)
    return failures
