"""Verify: run the fix's own tests on both sides, and classify them.

Where the tests show that the environment lacks something, rules rebuild it here.
"""

from bugquarry.records import Outcome
from envbuilder.build.builder import EnvironmentBuilder
from envbuilder.build.environment import BuildFailure
from envbuilder.docker.images import StepFailed
from judges.judge import Judge
from verifier.attempt import Attempt
from verifier.stages.outcomes import after_failure, after_validation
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
    attempt = after_validation(attempt, environment, validation)
    if attempt.candidate.outcome == Outcome.NO_FAIL_TO_PASS and validation.first_run.failure_log:
        # Its own tests fail. The fix is to blame only if the project's other tests work here.
        common_failure = builder.find_common_failure(environment)
        if common_failure:
            return after_failure(attempt, environment, common_failure)
    if not attempt.build_failure:
        builder.add_to_cache(environment, has_task=attempt.is_verified)
    return attempt
