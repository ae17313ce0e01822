"""Build: get the fix an environment, from the cache or from its own manifests."""

from envbuilder.build.builder import EnvironmentBuilder
from envbuilder.build.environment import BuildFailure, Environment
from envbuilder.docker.images import StepFailed
from judges.judge import Judge
from verifier.attempt import Attempt
from verifier.stages.outcomes import after_building, after_failure
from verifier.stages.running import uses_docker
from verifier.triage.rules import Fix


@uses_docker
def build(attempt: Attempt, fix: Fix, builder: EnvironmentBuilder, judge: Judge) -> Attempt:
    if attempt.cached_test:
        attempt = attempt.but(may_synthesize=True)
    if judge.agent and not fix.test_spec:
        judge.agent.check_budget()  # No build is spent on a test that cannot be paid for.
    try:
        if fix.test_spec:
            # The fix's own tests will show whether a reused environment serves.
            environment = builder.reuse_cached() or builder.build_own()
        elif attempt.may_synthesize:
            environment = _own_or_else_reused(builder)
        else:
            environment = _reuse_if_it_works(builder) or builder.build_own()
    except StepFailed as error:
        return after_failure(attempt, None, BuildFailure.of(error))
    return after_building(attempt, fix, environment)


def _own_or_else_reused(builder: EnvironmentBuilder) -> Environment:
    """Prefer the fix's own dependencies, as a test will be written against them."""
    try:
        own = builder.build_own()
    except StepFailed:
        reused = _reuse_if_it_works(builder)
        if reused:
            return reused
        raise
    if own.smoke_failure:
        return _reuse_if_it_works(builder) or own
    return own


def _reuse_if_it_works(builder: EnvironmentBuilder) -> Environment | None:
    last_layer = builder.images.reached
    reused = builder.reuse_cached()
    if reused and not builder.run_smoke_test(reused):
        return reused
    # The reused image is removed when the stage ends, so a repair could not start from it.
    builder.images.reached = last_layer
    return None
