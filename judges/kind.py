"""Is this a bug fix or a feature?"""

import re
from typing import Literal

from judges.evidence import Case
from judges.judge import Question, Verdict

Kind = Literal["bug", "feature", "other"]
_SIGNS: dict[Kind, str] = {
    "bug": r"\b(bugs?|fix\w*|\w*errors?|\w*exception|traceback|crash\w*|panic\w*|fail\w*|broken"
    r"|wrong\w*|incorrect\w*|regression|hangs?|cannot|can't|unable|(do(es)?|is) ?n[o']t)\b",
    "feature": r"\b(feat|features?|add\w*|support|allow|implement|enhancement|proposal|request"
    r"|would (be nice|like))\b",
    "other": r"\b(refactor\w*|clean ?up|rename|bump|chore|simplify|deprecate|typos?)\b",
}


class KindOfChange(Verdict):
    kind: Kind

    def answers(self) -> dict[str, str]:
        return {"kind": self.kind}


def _rule(case: Case) -> KindOfChange:
    """The first telling word of the title decides, or else of the text."""
    for text in (case.title, case.statement):
        found = {kind: re.search(sign, text, re.IGNORECASE) for kind, sign in _SIGNS.items()}
        if first := min(((m.start(), m[0], kind) for kind, m in found.items() if m), default=None):
            return KindOfChange(reason=f'it says "{first[1]}"', kind=first[2])
    return KindOfChange(reason="it names no defect and no wish", kind="other")


KIND = Question("kind", KindOfChange, ("kind",), _rule)
