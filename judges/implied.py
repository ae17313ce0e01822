"""Does a statement imply all that an added test demands?"""

from typing import NamedTuple

from judges.judge import Question, Verdict, yes_or_no


class AddedTest(NamedTuple):
    statement: str
    real_fix: str
    test: str


class Implied(Verdict):
    is_implied: bool

    def answers(self) -> dict[str, str]:
        return {"implied": yes_or_no(self.is_implied)}


IMPLIED = Question[AddedTest, Implied]("implied", Implied, ("implied",))
