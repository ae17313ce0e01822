"""Synthesize: write a test for a fix whose own tests prove nothing, or that has none."""

from bugquarry.records import Outcome
from envbuilder.build.builder import EnvironmentBuilder
from envbuilder.languages.protocols import WritesTests
from judges.judge import Judge
from verifier.attempt import Attempt, FixRecord
from verifier.stages.outcomes import after_validation
from verifier.stages.running import uses_docker
from verifier.synthesis.cached_test import CachedTest
from verifier.synthesis.checker import NoTestHolds, TestChecker
from verifier.synthesis.strategies import find_test
from verifier.triage.rules import Fix, Rejected


@uses_docker
def synthesize(attempt: Attempt, fix: Fix, builder: EnvironmentBuilder, judge: Judge) -> Attempt:
    start = attempt.environment
    assert start and isinstance(fix.language, WritesTests), "see Attempt.should_synthesize"
    attempt = attempt.but(may_synthesize=False)
    candidate = attempt.candidate
    try:
        with TestChecker(builder, fix, fix.language, start) as checker:
            proved, origin = find_test(checker, judge, attempt.cached_test)
    except Rejected as rejected:  # If it were raised, the image would stay for another try.
        return attempt.ended(rejected.outcome, rejected.reason)
    except NoTestHolds as failure:
        outcome = Outcome.UNFAITHFUL if failure.unfaithful else candidate.outcome
        return attempt.ended(outcome, f"{candidate.reason}; {failure}")

    if origin == "synthesized":
        patches = proved.environment.patches[len(start.patches) :]
        cached = CachedTest(test=proved.text, patches=patches, judgement=proved.judgement)
        attempt = attempt.but(cached_test=cached)
    attempt = attempt.but(
        fix=FixRecord.of(proved.fix, proved.files),
        test_origin=origin,
        faithfulness=proved.judgement,
    )
    return after_validation(attempt, proved.environment, proved.validation)
