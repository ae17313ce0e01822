"""Deciding a question by the model's votes, or by its rule where there is no model."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from pydantic import BaseModel

from bugquarry.llm.replies import CallContext, Model, UnusableReply
from bugquarry.records import Judgement
from bugquarry.templates import render

RULES = "rules"
"""What `judged_by` says where no model was asked."""
_MAX_REASON_CHARACTERS = 500


class Verdict(BaseModel):
    """One vote on a question. Subclasses add the answers."""

    reason: str
    """First, so that a model reasons before it answers."""

    def answers(self) -> dict[str, str]:
        """Return the answers that are voted on, by name."""
        raise NotImplementedError


Evidence = TypeVar("Evidence")
V = TypeVar("V", bound=Verdict)


@dataclass(frozen=True)
class Question(Generic[Evidence, V]):
    """Something to ask about evidence."""

    name: str
    """Also the name of its prompt's template."""
    reply_type: type[V]
    answer_names: tuple[str, ...]
    """The names of the verdict's answers."""
    rule: Callable[[Evidence], V] | None = None
    """Gives the verdict where there is no model. A question without one needs a model."""
    beyond_the_rule: frozenset[tuple[str, str]] = frozenset()
    """Each answer's name and value that the rule cannot know. It is undecided instead."""


class Votes(NamedTuple, Generic[V]):
    """The result of voting on a question."""

    judgements: dict[str, Judgement]
    verdict: V | None
    """A vote that sides with the majority on the first answer, if there is a majority."""

    def answer(self, name: str) -> str | None:
        """Return the majority's answer, or None if it is undecided."""
        return self.judgements[name].answer


class Judge:
    """Decides questions, with a model or else by rules."""

    def __init__(self, model: Model | None = None) -> None:
        self.model = model
        self.name = model.name if model else RULES
        self.agent = model if model and model.settings.has_agent else None
        """The model, if it may also repair environments and write tests."""

    def decide(
        self,
        question: Question[Evidence, V],
        evidence: Evidence,
        subject: str,
        instance_id: str | None = None,
    ) -> Votes[V]:
        """Return the votes on a question, counted for each of its answers."""
        votes: list[V | UnusableReply]
        if self.model:
            settings = self.model.settings
            template = f"{question.name}.md.j2"
            limit = settings.prompt_characters
            prompt = render("judges", template, evidence=evidence, max_characters=limit)
            call_context = CallContext(question.name, subject, instance_id)
            votes = [
                _vote(self.model, call_context, prompt, question.reply_type, sample)
                for sample in range(settings.votes)
            ]
        else:
            assert question.rule, "it is asked only of a model"
            votes = [question.rule(evidence)]
        counts = [self._count(subject, name, votes) for name in question.answer_names]
        judgements = {judgement.question: judgement for judgement, _ in counts}
        for name, answer in question.beyond_the_rule:
            if not self.model and judgements[name].answer == answer:
                reason = f"no rule can tell: {judgements[name].reason}"
                judgements[name] = judgements[name].but(answer=None, votes=[None], reason=reason)
        _, verdict = counts[0]
        return Votes(judgements, verdict)

    def _count(
        self, subject: str, name: str, votes: list[V | UnusableReply]
    ) -> tuple[Judgement, V | None]:
        """Return the judgement on one answer, and a vote that sides with it.

        An answer needs a majority of all the votes, so an unusable reply never makes a "no".
        """
        answers = [
            None if isinstance(vote, UnusableReply) else vote.answers()[name] for vote in votes
        ]
        leader, count = Counter(answers).most_common(1)[0]
        answer = leader if count * 2 > len(votes) else None
        verdict = None
        reason = "the votes are split"
        if answer in answers:
            vote = votes[answers.index(answer)]
            if isinstance(vote, UnusableReply):
                reason = str(vote)
            else:
                verdict = vote
                reason = " ".join(vote.reason.split())[:_MAX_REASON_CHARACTERS]
        judgement = Judgement(
            subject=subject,
            question=name,
            answer=answer,
            votes=answers,
            reason=reason,
            judged_by=self.name,
        )
        return judgement, verdict


def yes_or_no(answer: bool) -> str:
    return "yes" if answer else "no"


def _vote(
    model: Model, call_context: CallContext, prompt: str, reply_type: type[V], sample: int
) -> V | UnusableReply:
    """Return the model's verdict, or the error that says why it gave none."""
    try:
        return model.ask(call_context, prompt, reply_type, sample)
    except UnusableReply as error:
        return error
