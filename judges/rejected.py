"""Is a fix that the tests reject right all the same?"""

from typing import NamedTuple

from judges.judge import Question, Verdict, yes_or_no


class RejectedFix(NamedTuple):
    """A fix that was written from the statement alone. The judge is not shown the real one."""

    statement: str
    patch: str
    tests: str
    failure: str


class Rejection(Verdict):
    fix_is_right: bool
    requirements: list[str]

    def answers(self) -> dict[str, str]:
        return {"right": yes_or_no(self.fix_is_right)}


REJECTED = Question[RejectedFix, Rejection]("rejected", Rejection, ("right",))
