"""Verify: run the fix's own tests on both sides, and classify them.

Where the tests show that the environment lacks something, rules rebuild it here.
"""

from envbuilder.build.builder import EnvironmentBuilder
from envbuilder.build.environment import BuildFailure
from envbuilder.docker.images import StepFailed
from judges.judge import Judge
from verifier.attempt import Attempt
from verifier.stages.outcomes import after_failure, after_own_tests
from verifier.stages.running import uses_docker
from verifier.triage.rules import Fix
from verifier.validation.warm import prove


@uses_docker
def verify(attempt: Attempt, fix: Fix, builder: EnvironmentBuilder, judge: Judge) -> Attempt:
    assert fix.test_spec and attempt.environment, "only a built fix with tests is pending"
    try:
        environment, validation = prove(builder, fix.test_spec, fix.patch, attempt.environment)
    except StepFailed as error:
        return after_failure(attempt, None, BuildFailure.of(error))
    attempt = after_own_tests(attempt, builder, environment, validation)
    if not attempt.build_failure:
        builder.add_to_cache(environment, has_task=attempt.is_verified)
    return attempt
