"""Does a patch that passes the tests do what the real fix does?"""

from typing import NamedTuple

from judges.evidence import FixEvidence
from judges.judge import Question, Verdict, yes_or_no


class PatchPair(NamedTuple):
    """The real fix, and a patch that was given for the same issue."""

    real: FixEvidence
    given: FixEvidence


class Equivalent(Verdict):
    is_equivalent: bool | None

    def answers(self) -> dict[str, str]:
        if self.is_equivalent is None:
            return {"equivalent": "unknown"}
        return {"equivalent": yes_or_no(self.is_equivalent)}


def _rule(evidence: PatchPair) -> Equivalent:
    """Say yes only to the real fix itself. A no means no more than that the two differ."""
    if evidence.real.patch == evidence.given.patch:
        return Equivalent(reason="it is the real fix", is_equivalent=True)
    return Equivalent(reason="it differs", is_equivalent=False)


EQUIVALENT = Question("equivalent", Equivalent, ("equivalent",), _rule)
