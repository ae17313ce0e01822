"""Is a fix that the tests accept wrong all the same?"""

from typing import NamedTuple

from judges.judge import Question, Verdict, yes_or_no


class AcceptedFix(NamedTuple):
    """A variant of the real fix that resolves its task."""

    statement: str
    real_fix: str
    patch: str
    tests: str


class Acceptance(Verdict):
    fix_is_wrong: bool

    def answers(self) -> dict[str, str]:
        return {"wrong": yes_or_no(self.fix_is_wrong)}


ACCEPTED = Question[AcceptedFix, Acceptance]("accepted", Acceptance, ("wrong",))
