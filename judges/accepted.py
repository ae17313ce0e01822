"""Is a fix that the tests accept wrong all the same?"""

import difflib
from typing import NamedTuple

from bugquarry.text import shorten
from judges.judge import Question, Verdict, yes_or_no


class AcceptedFix(NamedTuple):
    """A variant of the real fix that resolves its task."""

    statement: str
    real_fix: str
    patch: str
    tests: str

    def other_fix(self, room: int) -> str:
        return variant_as_shown(self.patch, self.real_fix, room)


def variant_as_shown(patch: str, real_fix: str, room: int) -> str:
    """Return a variant's patch or, where a cut could hide how it differs, just the difference."""
    if len(patch) <= room:
        return patch
    real, other = (
        [line for line in text.splitlines() if not line.startswith(("@@", "index "))]
        for text in (real_fix, patch)
    )
    difference = difflib.unified_diff(real, other, "real fix", "this fix", n=8, lineterm="")
    heading = "This patch is too long to show. Here is a diff from the real fix's patch to it."
    return shorten("\n".join([heading, *difference]), room)


class Acceptance(Verdict):
    fix_is_wrong: bool

    def answers(self) -> dict[str, str]:
        return {"wrong": yes_or_no(self.fix_is_wrong)}


ACCEPTED = Question[AcceptedFix, Acceptance]("accepted", Acceptance, ("wrong",))
