"""Trying a fix's tests in one environment after another, until one serves them."""

from functools import partial

from bugquarry.records import Outcome
from envbuilder.build.builder import EnvironmentBuilder
from envbuilder.build.environment import Environment
from envbuilder.docker.images import StepFailed
from envbuilder.runner.spec import TestSpec
from verifier.validation.first_run import FirstRun, first_run
from verifier.validation.validate import Validation, validate

MAX_AUTOFIXES_FOR_TESTS = 4


class Validator:
    """Runs one test spec in a candidate's environments. No image gets the same run twice."""

    def __init__(
        self, builder: EnvironmentBuilder, test_spec: TestSpec, patch: str, *, warm: bool = False
    ) -> None:
        self._run_tests = partial(builder.run_tests, warm=warm)
        self._builder = builder
        self._test_spec = test_spec
        self._patch = patch
        self._first_runs: dict[str, FirstRun] = {}
        self._validations: dict[str, Validation] = {}

    def run_first(self, environment: Environment) -> FirstRun:
        """Run the tests once, after the fix."""
        if environment.image not in self._first_runs:
            run = partial(self._run_tests, environment)
            self._first_runs[environment.image] = first_run(run, self._test_spec, self._patch)
        return self._first_runs[environment.image]

    def validate(self, environment: Environment) -> Validation:
        """Run all rounds, on both sides of the fix."""
        if environment.image not in self._validations:
            run = partial(self._run_tests, environment)
            validation = validate(run, self.run_first(environment), self._patch)
            self._validations[environment.image] = validation
            self._first_runs[environment.image] = validation.first_run
        return self._validations[environment.image]

    def find_best(self, start: Environment) -> Environment:
        """Return the last environment tried, unless it proves nothing and an earlier one does.

        Raises `StepFailed` if no test passes in a reused environment, and no other builds.
        """
        tried = self.try_environments(start)
        proof = self.validate(tried[-1]).proof
        if proof.outcome == Outcome.REGRESSION:
            autofixed = self._builder.build_autofixed(tried[-1], proof.reason, self.run_first)
            if autofixed:
                tried.append(autofixed)
        if self.validate(tried[-1]).proof.outcome != Outcome.REGRESSION:
            for environment in reversed(tried):
                if self._verifies(environment):
                    return environment
        return self._where_the_bug_shows(tried[-1]) or tried[-1]

    def try_environments(self, start: Environment) -> list[Environment]:
        """Go from a reused environment to the fix's own, and on to autofixed ones, as needed."""
        tried = [start]
        if start.reused:
            own = self._own_if_needed(start)
            if not own:
                return tried
            tried.append(own)
        for _ in range(MAX_AUTOFIXES_FOR_TESTS):
            autofixed = self._autofixed(tried[-1])
            if not autofixed:
                break
            tried.append(autofixed)
        return tried

    def _autofixed(self, environment: Environment) -> Environment | None:
        """Return an environment with what the tests lack in this one, if a rule knows that."""
        first = self.run_first(environment)
        log = first.failure_log
        supplied = self._builder.build_supplied(
            environment, first.own_log, first.whole_log, self.run_first
        )
        if supplied or not log:
            return supplied
        return self._builder.build_autofixed(environment, log, self.run_first)

    def _where_the_bug_shows(self, environment: Environment) -> Environment | None:
        """Where the fix's own tests fail on neither side, try other versions and settings."""
        statuses = self.run_first(environment).own_statuses
        outcome = self.validate(environment).proof.outcome
        if outcome != Outcome.NO_FAIL_TO_PASS or "failed" in statuses or not statuses:
            return None
        others = self._builder.build_alternatives(
            environment, self.run_first, skipped="skipped" in statuses
        )
        running_more = []
        for other in others:
            if self._verifies(other):
                return other
            if "skipped" in statuses - self.run_first(other).own_statuses:
                running_more.append(other)
        if running_more:
            self._add_to_reason(environment, running_more[0])
        return None

    def _add_to_reason(self, usual: Environment, other: Environment) -> None:
        """Tell why tests that the usual environment skips prove nothing where they do run."""
        validation = self.validate(usual)
        there = self.validate(other).proof.reason
        reason = f"{validation.proof.reason}. {other.alternative} There, {there}"
        proof = validation.proof._replace(reason=reason)
        self._validations[usual.image] = validation.but(proof=proof)

    def _own_if_needed(self, reused: Environment) -> Environment | None:
        """Another fix's dependencies may reject a fix only where its own would do the same."""
        first = self.run_first(reused)
        try:
            if not first.failure_log:
                if self._verifies(reused):
                    return None
                packages = self.validate(reused).packages
                if (
                    packages
                    and not first.own_log
                    and not self._builder.own_could_differ(reused, packages)
                ):
                    return None
            return self._builder.build_own(self.run_first)
        except StepFailed:
            if first.has_a_pass:
                return None
            raise

    def _verifies(self, environment: Environment) -> bool:
        if not self.run_first(environment).has_a_pass:
            return False
        return self.validate(environment).proof.outcome == Outcome.VERIFIED
