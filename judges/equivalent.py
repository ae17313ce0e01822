"""Does a patch that passes the tests do what the real fix does?"""

from typing import NamedTuple

from judges.evidence import Case
from judges.judge import Question, Verdict, yes_or_no


class Rivals(NamedTuple):
    real: Case
    given: Case


class Equivalent(Verdict):
    is_equivalent: bool | None

    def answers(self) -> dict[str, str]:
        unseen = self.is_equivalent is None
        return {"equivalent": "unknown" if unseen else yes_or_no(bool(self.is_equivalent))}


def _rule(it: Rivals) -> Equivalent:
    """Its no says only that the two differ."""
    same = it.real.patch == it.given.patch
    return Equivalent(reason="it is the real fix" if same else "it differs", is_equivalent=same)


EQUIVALENT = Question("equivalent", Equivalent, ("equivalent",), _rule)
