"""Trying a test of our own: does it show the bug, honestly, and every time?"""

from contextlib import ExitStack
from dataclasses import replace
from typing import Literal, NamedTuple

from bugquarry.records import Judgement, Outcome
from bugquarry.text import shorten
from envbuilder.build.builder import Environment, Environments
from envbuilder.languages.protocols import PlacedTest
from envbuilder.runner.report import TestReport, TestResult
from envbuilder.runner.spec import TestSpec
from judges.faithful import FAITHFUL, Reproduction
from judges.judge import Judge
from verifier.labels import case_of
from verifier.triage.rules import Fix, Rejected, code_paths, fix_of
from verifier.triage.splitting import source_edits, variant
from verifier.validation.environments import trial_in, trials
from verifier.validation.validate import Trial

MAX_TEST_CHARACTERS = 40_000


class Proved(NamedTuple):
    fix: Fix
    """With all of the task's tests."""
    environment: Environment
    trial: Trial
    origin: Literal["in_patch", "issue_snippet", "synthesized"] = "in_patch"
    judgement: Judgement | None = None


class Refused(Exception):
    """The message is the next round's hint."""

    def __init__(self, why: str, *runs: tuple[str, TestReport], unfaithful: bool = False) -> None:
        super().__init__(why)
        self.runs = runs
        self.unfaithful = unfaithful


class Unproved(Exception):
    """No test of ours holds."""

    def __init__(self, why: str, *, unfaithful: bool = False) -> None:
        super().__init__(why)
        self.unfaithful = unfaithful


class Drafts(ExitStack):
    """It holds the git objects of the tests that it has tried, until it is closed."""

    def __init__(self, environments: Environments, fix: Fix, environment: Environment) -> None:
        super().__init__()
        self.environments, self.fix, self.language = environments, fix, fix.language
        self.environment = replace(environment, borrowed=False)
        """It keeps what rules mend for one test, for the next."""
        self.edits = [e for e in source_edits(fix.split) if e.path in code_paths(fix.split)]
        """To all but docs and the like."""

    def prove(self, text: str, judges: list[Judge]) -> Proved:
        """Raises `Refused`, or `Rejected` for a regression. The first judge to decide counts."""
        self._check_syntax(text)
        placed, fix, test_spec = self._placed(text)
        alone = _alone(test_spec, placed).but(watched=[edit.path for edit in self.edits])
        *_, (self.environment, screening) = trials(
            self.environments, self.environment, alone, fix.patch
        )
        failures = _failures(self._run(alone, "before the fix"), screening.first_run)
        said = "\n\n".join(f"{test}\n{verdict.message}" for test, verdict in failures.items())
        self._check_reach(alone, list(failures), said)
        candidate = self.environments.candidate
        kind = next(iter(failures.values())).kind or "exception"
        evidence = Reproduction(case_of(candidate, self.fix), text, said, kind)
        judgement = None
        for judge in judges:
            ruling = judge.decide(FAITHFUL, evidence, candidate.instance_id, candidate.instance_id)
            if (judgement := ruling.judgements["faithful"]).answer == "no":
                raise Refused(f"it does not show the issue: {judgement.reason}", unfaithful=True)
            if judgement.answer:
                break
        trial = trial_in(self.environments, self.environment, test_spec, fix.patch)
        if trial.proof.outcome == Outcome.REGRESSION:
            raise Rejected(Outcome.REGRESSION, trial.proof.reason)
        if not failures.keys() & trial.proof.fail_to_pass:
            raise Refused(f"it does not hold when run again: {trial.proof.reason}")
        return Proved(fix, self.environment, trial, judgement=judgement)

    def _check_syntax(self, text: str) -> None:
        if len(text) > MAX_TEST_CHARACTERS:
            raise Refused(f"it is longer than {MAX_TEST_CHARACTERS:,} characters")
        try:
            cheat = self.language.lint_test(text, self.fix.split.change.base, self.edits)
        except ValueError as error:
            raise Refused(str(error)) from None
        if cheat:
            raise Refused(cheat, unfaithful=True)

    def _placed(self, text: str) -> tuple[PlacedTest, Fix, TestSpec]:
        placed = self.language.place_test(self.fix.split, text.rstrip() + "\n")
        change = self.fix.split.change
        extended = self.enter_context(change.rewritten(change.fix, placed.files))
        fix = fix_of(extended, self.environments.docker.settings)
        if not fix.test_spec or placed.name not in fix.test_spec.changed:
            raise Refused("it has no test that would run")
        return placed, fix, fix.test_spec.serving([placed.name]).but(written=[placed.path])

    def _check_reach(self, test_spec: TestSpec, tests: list[str], failure: str) -> None:
        if wired := self.language.reachability_probes(self.edits, failure):
            patch = variant(self.fix.split, wired)
            run = self._run(test_spec.narrowed(tests), "with tripwires in the fix", patch)
            if idle := run.having("passed"):
                why = f"{idle[0]} never executes a line that the fix changes"
                raise Refused(why, unfaithful=True)

    def _run(self, test_spec: TestSpec, step: str, patch: str = "") -> TestReport:
        return self.environments.run(self.environment, test_spec, step, patch, once=bool(patch))


def _alone(test_spec: TestSpec, placed: PlacedTest) -> TestSpec:
    touched = [name for name in test_spec.touched if name.split("::")[0] == placed.name]
    return test_spec.narrowed([placed.name]).but(only=None, changed=[placed.name], touched=touched)


def _failures(before: TestReport, after: TestReport) -> dict[str, TestResult]:
    """How its tests fail before the fix, if some do and all pass after."""
    runs = ("before", before), ("after", after)
    verdicts = [each for _, run in runs for each in (run.tests | run.collection_errors).values()]
    if read := next(filter(None, (each.read for each in verdicts)), None):
        raise Refused(f"it inspects source text, by reading {read}", unfaithful=True)
    if skipped := [
        each for each in verdicts if each.status == "skipped" and each.kind != "compile"
    ]:
        raise Refused(f"it skips: {shorten(skipped[0].message, 200)}", unfaithful=True)
    if not after.tests or after.tests.keys() - after.having("passed"):
        raise Refused("it does not pass after the fix", *runs)
    found = {test: before.verdict(test) for test in after.tests}
    if not (failures := {t: v for t, v in found.items() if v and v.status == "failed"}):
        raise Refused("it does not fail before the fix", *runs)
    return failures
