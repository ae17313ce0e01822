"""Where a candidate stands, once it has an environment or a validation."""

from bugquarry.records import Outcome
from envbuilder.build.builder import EnvironmentBuilder
from envbuilder.build.environment import BuildFailure, Environment
from envbuilder.docker import recipe
from verifier.attempt import Attempt
from verifier.triage.rules import Fix, ended_without_test
from verifier.validation.validate import Validation


def after_building(attempt: Attempt, fix: Fix, environment: Environment) -> Attempt:
    """Return the attempt in a new environment. It is pending only if the fix has tests to run."""
    if not fix.test_spec and environment.smoke_failure:
        return after_failure(attempt, environment, environment.smoke_failure)
    attempt = _in(attempt, environment, None)
    if not fix.test_spec:
        return attempt.but(candidate=ended_without_test(attempt.candidate, fix))
    return attempt.ended(Outcome.PENDING, "its environment is built")


def after_failure(
    attempt: Attempt, environment: Environment | None, failure: BuildFailure
) -> Attempt:
    """Return the attempt with no environment, or with one in which no test passes."""
    return _in(attempt, environment, failure).ended(Outcome.ENV_FAILED, failure.summary)


def after_validation(attempt: Attempt, environment: Environment, validation: Validation) -> Attempt:
    """Return the attempt with the outcome that its tests have shown."""
    if environment.smoke_failure and not validation.first_run.has_a_pass:
        return after_failure(attempt, environment, environment.smoke_failure)
    proof = validation.proof
    attempt = _in(attempt, environment, None).ended(proof.outcome, proof.reason)
    candidate = attempt.candidate.but(flaky_tests=list(proof.flaky))
    return attempt.but(candidate=candidate, validation=validation)


def after_own_tests(
    attempt: Attempt, builder: EnvironmentBuilder, environment: Environment, validation: Validation
) -> Attempt:
    """The same for the fix's own tests. If they fail, the base's tests show what is to blame."""
    attempt = after_validation(attempt, environment, validation)
    first_run = validation.first_run
    if attempt.candidate.outcome == Outcome.NO_FAIL_TO_PASS and first_run.failure_log:
        own_files = first_run.report.of_files(first_run.own_report().files())
        failure = builder.find_common_failure(environment, own_files)
        if failure:
            return after_failure(attempt, environment, failure)
    return attempt


def _in(attempt: Attempt, environment: Environment | None, failure: BuildFailure | None) -> Attempt:
    candidate = attempt.candidate.but(
        env_built=not failure,
        dockerfile=recipe.render(environment.recipe) if environment else None,
        flaky_tests=[],
    )
    return attempt.but(
        candidate=candidate, environment=environment, build_failure=failure, validation=None
    )
