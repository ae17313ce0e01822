"""The ways to a test, cheapest first: a cached one, a snippet from the issue, then the model's."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from bugquarry.errors import CandidatePaused
from bugquarry.llm.replies import RateLimited
from envbuilder.docker.images import StepFailed
from judges.judge import Judge
from verifier.synthesis.agent import write_test
from verifier.synthesis.cached_test import CachedTest
from verifier.synthesis.checker import NoTestHolds, ProvedTest, TestChecker, TestRefused

MAX_SNIPPETS = 4


class FoundTest(NamedTuple):
    proved: ProvedTest
    origin: Literal["issue_snippet", "synthesized"]


def find_test(checker: TestChecker, judge: Judge, cached: CachedTest | None) -> FoundTest:
    """Return the first test that holds, or raise `NoTestHolds`."""
    if cached:
        proved = _try(checker, "the model's earlier test", partial(_prove_again, checker, cached))
        if proved:
            return FoundTest(proved, "synthesized")

    statement = checker.builder.candidate.problem_statement
    for snippet in checker.writer.extract_snippets(statement, checker.fix.split)[:MAX_SNIPPETS]:
        proved = _try(checker, "snippet", partial(checker.prove, snippet, [judge, Judge()]))
        if proved:
            return FoundTest(proved, "issue_snippet")

    if not judge.agent:
        raise NoTestHolds("nothing from the issue shows the bug")
    return FoundTest(write_test(checker, judge.agent, judge), "synthesized")


def _try(checker: TestChecker, step: str, prove: Callable[[], ProvedTest]) -> ProvedTest | None:
    """Return the proof, or log the refusal and undo what the test did to the environment."""
    start = checker.environment
    try:
        return prove()
    except RateLimited:
        raise
    except (TestRefused, StepFailed, ValueError, CandidatePaused) as refusal:
        checker.builder.attempt_log.record(step, f"Refused: {refusal}.")
        checker.environment = start
        return None


def _prove_again(checker: TestChecker, cached: CachedTest) -> ProvedTest:
    if cached.patches:
        start = checker.environment
        checker.environment = checker.builder.build_patched(
            start.spec, cached.patches, start.patches
        )
    return checker.prove(cached.test, [])._replace(judgement=cached.judgement)
