"""A test for a fix that has none, cheapest first: a kept one, a snippet, then the model's."""

from collections.abc import Callable, Iterator
from functools import partial

from bugquarry.errors import CandidatePaused
from bugquarry.model.replies import RateLimited
from envbuilder.images import StepFailed
from judges.panel import Panel
from reproducer.drafts import Drafts, Proved, Refused, Unproved
from reproducer.kept import Kept, kept_for
from reproducer.writer import write_test

MAX_SNIPPETS = 4


def synthesize(drafts: Drafts, panel: Panel) -> Proved:
    """Raises `Unproved`."""
    journal, start = drafts.environments.journal, drafts.environment
    for origin, tried in _without_writing(drafts, panel):
        try:
            return tried()
        except RateLimited:
            raise
        except (Refused, StepFailed, ValueError, CandidatePaused) as refusal:
            journal.record(origin, f"Refused: {refusal}.")
            drafts.environment = start
    if not panel.agent:
        raise Unproved("nothing from the issue shows the bug")
    return write_test(drafts, panel.agent, panel)


def _without_writing(drafts: Drafts, panel: Panel) -> Iterator[tuple[str, Callable[[], Proved]]]:
    environments, start = drafts.environments, drafts.environment

    def again(kept: Kept) -> Proved:
        if kept.amendments:
            drafts.environment = environments.amended(start.plan, kept.amendments, start.amendments)
        return drafts.prove(kept.test, [])._replace(origin="synthesized", judgement=kept.judgement)

    def snippet(text: str) -> Proved:
        return drafts.prove(text, [panel, Panel()])._replace(origin="issue_snippet")

    if kept := kept_for(environments):
        yield "the model's earlier test", partial(again, kept)
    snippets = drafts.language.lift(environments.candidate.problem_statement, drafts.fix.split)
    yield from (("snippet", partial(snippet, text)) for text in snippets[:MAX_SNIPPETS])
