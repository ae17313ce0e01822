"""Verify: run the fix's own tests on both sides, and classify them.

Where the tests show that the environment lacks something, rules rebuild it here.
"""

from envbuilder.build.builder import EnvironmentBuilder
from envbuilder.build.environment import BuildFailure
from envbuilder.docker.images import StepFailed
from judges.judge import Judge
from verifier.attempt import Attempt
from verifier.stages.outcomes import after_failure, after_validation
from verifier.stages.running import uses_docker
from verifier.triage.rules import Fix
from verifier.validation.environments import Validator


@uses_docker
def verify(attempt: Attempt, fix: Fix, builder: EnvironmentBuilder, judge: Judge) -> Attempt:
    assert fix.test_spec and attempt.environment, "only a built fix with tests is pending"
    validator = Validator(builder, fix.test_spec, fix.patch)
    try:
        environment = validator.find_best(attempt.environment)
    except StepFailed as error:
        return after_failure(attempt, None, BuildFailure.of(error))
    attempt = after_validation(attempt, environment, validator.validate(environment))
    if not attempt.build_failure:
        builder.add_to_cache(environment)
    return attempt
