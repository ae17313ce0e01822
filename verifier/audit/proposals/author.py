"""Asking the model to write something for one task, or to rule on it."""

from dataclasses import dataclass

from bugquarry.llm.replies import CallContext, Model, Reply, UnusableReply
from bugquarry.progress import AttemptLog
from bugquarry.records import Finding
from bugquarry.templates import render
from judges.judge import Evidence, Judge, Question, V, Votes


@dataclass(frozen=True)
class Author:
    """The model, at work on one task. Each call counts against that task's cap."""

    model: Model
    judge: Judge
    instance_id: str
    attempt_log: AttemptLog

    @property
    def room(self) -> int:
        """How many characters of mined text a prompt may hold."""
        return self.model.settings.prompt_characters

    def write(self, purpose: str, reply_type: type[Reply], **values: object) -> Reply | None:
        """Return the reply to the template that is named for a purpose, if it can be used."""
        self.attempt_log.begin(purpose.replace("_", " "))
        prompt = render(__package__, f"{purpose}.md.j2", room=self.room, **values)
        call_context = CallContext(purpose, self.instance_id, self.instance_id)
        try:
            return self.model.ask(call_context, prompt, reply_type)
        except UnusableReply as error:
            self.refuse(purpose.replace("_", " "), str(error))
            return None

    def rule_on(self, question: Question[Evidence, V], evidence: Evidence) -> Votes[V]:
        """Put a question to the judge, and log its answers."""
        votes = self.judge.decide(question, evidence, self.instance_id, self.instance_id)
        for name, judgement in votes.judgements.items():
            answer = judgement.answer or "undecided"
            self.attempt_log.record(f"judge: {name}", f"{answer}: {judgement.reason}")
        return votes

    def refuse(self, step: str, why: str) -> None:
        """Log why a proposal is not used."""
        self.attempt_log.record(step, f"Refused: {why}")

    def finding(self, flag: str, reason: str) -> Finding:
        """Return a finding that rests on the model's word, and is not cured yet."""
        return Finding(flag=flag, reason=reason, judged_by=self.judge.name)
