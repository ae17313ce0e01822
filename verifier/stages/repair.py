"""Repair: cure a failing environment with an earlier repair, or else have the model do it."""

from functools import partial

from bugquarry.llm.loop import Stalled
from envbuilder.build.builder import EnvironmentBuilder
from envbuilder.build.environment import Environment
from envbuilder.build.repair import repair_with_model
from judges.judge import Judge
from verifier.attempt import Attempt
from verifier.stages.outcomes import after_building, after_own_tests
from verifier.stages.running import uses_docker
from verifier.triage.rules import Fix
from verifier.validation.environments import Validator


@uses_docker
def repair(attempt: Attempt, fix: Fix, builder: EnvironmentBuilder, judge: Judge) -> Attempt:
    assert attempt.failure_log, "only a failing environment is repaired"
    failure_log = attempt.failure_log
    attempt = attempt.but(may_repair=False)
    check = partial(_what_still_fails, attempt, fix, builder)

    environment = builder.build_with_cached_repair()
    if not environment or check(environment):
        if not judge.agent:
            return attempt
        try:
            environment = repair_with_model(builder, judge.agent, failure_log, check)
        except Stalled as stalled:
            reason = f"{attempt.candidate.reason}; the repair failed, as {stalled}"
            return attempt.ended(attempt.candidate.outcome, reason)
    builder.add_to_cache(environment)
    return after_building(attempt, fix, environment)


def _what_still_fails(
    attempt: Attempt, fix: Fix, builder: EnvironmentBuilder, environment: Environment
) -> str | None:
    """Return the log of the failure that was to be cured, if it is still there."""
    if not fix.test_spec:
        return after_building(attempt, fix, environment).failure_log
    validator = Validator(builder, fix.test_spec, fix.patch)
    if not attempt.build_failure:
        return validator.run_first(environment).import_errors
    if not environment.smoke_failure and not validator.run_first(environment).failure_log:
        return None
    # Some tests fail. The environment serves all the same if they do not stand in the fix's way.
    state = builder.state
    best = validator.find_best(environment)
    checked = after_own_tests(attempt, builder, best, validator.validate(best))
    builder.give_back_autofixes(state)  # The next stage starts from `environment`, not from `best`.
    return checked.failure_log
