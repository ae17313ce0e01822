"""Proving a fix in warm runs, which may prove a test but never reject one.

A warm run imports third-party code before the project's, and cannot write to the image. A few tests
mind that. So a fresh container checks each result that the last round does not repeat.
"""

from functools import partial

from bugquarry.records import Outcome
from envbuilder.build.builder import EnvironmentBuilder
from envbuilder.build.environment import Environment
from envbuilder.docker.images import StepFailed
from envbuilder.runner.spec import TestSpec
from verifier.validation.environments import Validator
from verifier.validation.validate import Validation, VariesWhenWarm

_REPEATED_FRESH = (Outcome.VERIFIED, Outcome.REGRESSION)


def prove(
    builder: EnvironmentBuilder, test_spec: TestSpec, patch: str, start: Environment
) -> tuple[Environment, Validation]:
    """Return the best environment for a fix's tests, and what they prove in it.

    Raises `StepFailed` if no test passes in a reused environment, and no other builds.
    """
    state = builder.state
    quick = Validator(builder, test_spec, patch, warm=True)
    careful = Validator(builder, test_spec, patch)
    try:
        environment = quick.find_best(start)
        difference = _difference(builder, quick, patch, environment)
        own_tests_fail = quick.run_first(environment).failure_log
        is_verified = quick.validate(environment).proof.outcome == Outcome.VERIFIED
        if (
            not difference
            and not is_verified
            and own_tests_fail
            and environment.image != start.image
        ):
            difference = _difference(builder, quick, patch, start)
        if not difference:
            return environment, quick.validate(environment)
    except VariesWhenWarm as error:
        difference = str(error)
    except StepFailed:
        if not quick.run_first(start).report.warm or not careful.run_first(start).has_a_pass:
            raise
        difference = "tests pass only in a fresh container"
    builder.attempt_log.record("warm runs", f"All runs start again from cold, as {difference}.")
    builder.start_again_cold(state)
    environment = careful.find_best(start)
    return environment, careful.validate(environment)


def _difference(
    builder: EnvironmentBuilder, quick: Validator, patch: str, environment: Environment
) -> str | None:
    """Return how fresh runs differ from the warm ones in an environment, or None if they agree."""
    run = partial(builder.run_tests, environment)
    validation = quick.validate(environment)
    after = validation.first_run.report
    test_spec = validation.first_run.test_spec
    proof = validation.proof
    if not validation.warm:
        return None
    if proof.outcome == Outcome.TIMEOUT:
        return "time ran out in a warm run"

    doubted = [*after.having("failed"), *after.having("skipped"), *after.collection_errors]
    if doubted:
        step = "after the fix, what did not pass, in a fresh container"
        passed = run(test_spec.narrowed(doubted), step, patch, fresh=True).having("passed")
        if passed:
            return f"{passed[0]} passes only in a fresh container"

    passing = after.having("passed")
    if passing and proof.outcome not in _REPEATED_FRESH:
        step = "before the fix, in a fresh container"
        before = run(test_spec.narrowed(passing), step, "", fresh=True)
        if before.having("failed") or before.collection_errors:
            return "a test fails before the fix in a fresh container"
    return None
