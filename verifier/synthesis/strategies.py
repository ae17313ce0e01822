"""A test for a fix that has none, cheapest first: a kept one, a snippet, then the model's."""

from collections.abc import Callable, Iterator
from functools import partial

from bugquarry.errors import CandidatePaused
from bugquarry.llm.replies import RateLimited
from envbuilder.docker.images import StepFailed
from judges.judge import Judge
from verifier.synthesis.agent import write_test
from verifier.synthesis.cache import Kept, kept_for
from verifier.synthesis.validation import Drafts, Proved, Refused, Unproved

MAX_SNIPPETS = 4


def synthesize(drafts: Drafts, judge: Judge) -> Proved:
    """Raises `Unproved`."""
    attempt_log, start = drafts.environments.attempt_log, drafts.environment
    for origin, tried in _without_writing(drafts, judge):
        try:
            return tried()
        except RateLimited:
            raise
        except (Refused, StepFailed, ValueError, CandidatePaused) as refusal:
            attempt_log.record(origin, f"Refused: {refusal}.")
            drafts.environment = start
    if not judge.agent:
        raise Unproved("nothing from the issue shows the bug")
    return write_test(drafts, judge.agent, judge)


def _without_writing(drafts: Drafts, judge: Judge) -> Iterator[tuple[str, Callable[[], Proved]]]:
    environments, start = drafts.environments, drafts.environment

    def again(kept: Kept) -> Proved:
        if kept.environment_patches:
            drafts.environment = environments.amended(
                start.spec, kept.environment_patches, start.environment_patches
            )
        return drafts.prove(kept.test, [])._replace(origin="synthesized", judgement=kept.judgement)

    def snippet(text: str) -> Proved:
        return drafts.prove(text, [judge, Judge()])._replace(origin="issue_snippet")

    if kept := kept_for(environments):
        yield "the model's earlier test", partial(again, kept)
    snippets = drafts.language.extract_snippets(
        environments.candidate.problem_statement, drafts.fix.split
    )
    yield from (("snippet", partial(snippet, text)) for text in snippets[:MAX_SNIPPETS])
