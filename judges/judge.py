"""Putting a question to the model, by vote, or to its rule where there is no model."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from pydantic import BaseModel

from bugquarry.llm.replies import CallContext, Model, Unusable
from bugquarry.records import Judgement
from bugquarry.templates import render

RULES = "rules"


class Verdict(BaseModel):
    reason: str
    """First, so that a model reasons before it answers."""

    def answers(self) -> dict[str, str]:
        """What is voted on, by name. The first decides whose labels are kept."""
        raise NotImplementedError


Evidence = TypeVar("Evidence")
Found = TypeVar("Found", bound=Verdict)


@dataclass(frozen=True)
class Question(Generic[Evidence, Found]):
    name: str
    """Also that of its prompt's file."""
    form: type[Found]
    asks: tuple[str, ...]
    """The names of the verdict's answers."""
    rule: Callable[[Evidence], Found]


class Votes(NamedTuple, Generic[Found]):
    judgements: dict[str, Judgement]
    verdict: Found | None
    """One that sides with the majority on the first answer, if there is a majority."""

    def answer(self, name: str) -> str | None:
        return self.judgements[name].answer


class Judge:
    def __init__(self, model: Model | None = None) -> None:
        self.model = model
        self.name = model.name if model else RULES
        self.agent = model if model and model.settings.has_agent else None
        """The model, if it may also repair environments and write tests."""

    def decide(
        self,
        question: Question[Evidence, Found],
        evidence: Evidence,
        subject: str,
        instance_id: str | None = None,
    ) -> Votes[Found]:
        if model := self.model:
            room = model.settings.prompt_characters
            prompt = render("judges", f"{question.name}.md.j2", it=evidence, room=room)
            call_context = CallContext(question.name, subject, instance_id)
            draws = range(model.settings.votes)
            votes = [_vote(model, call_context, prompt, question.form, draw) for draw in draws]
        else:
            votes = [question.rule(evidence)]
        counts = {name: self._count(subject, name, votes) for name in question.asks}
        judgements = {name: judgement for name, (judgement, _) in counts.items()}
        return Votes(judgements, counts[question.asks[0]][1])

    def _count(
        self, subject: str, name: str, votes: list[Found | str]
    ) -> tuple[Judgement, Found | None]:
        """An answer needs most of all the votes, so an unusable reply never makes a "no"."""
        answers = [None if isinstance(vote, str) else vote.answers()[name] for vote in votes]
        ((leader, count),) = Counter(answers).most_common(1)
        answer = leader if count * 2 > len(votes) else None
        vote = votes[answers.index(answer)] if answer in answers else "the votes are split"
        judgement = Judgement(
            subject=subject,
            question=name,
            answer=answer,
            votes=answers,
            reason=vote if isinstance(vote, str) else " ".join(vote.reason.split())[:500],
            judged_by=self.name,
        )
        return judgement, None if isinstance(vote, str) else vote


def yes_or_no(answer: bool) -> str:
    return "yes" if answer else "no"


def _vote(
    model: Model, call_context: CallContext, prompt: str, form: type[Found], draw: int
) -> Found | str:
    """A verdict, or why there is none."""
    try:
        return model.ask(call_context, prompt, form, draw)
    except Unusable as error:
        return str(error)
