"""Is this a bug fix or a feature?"""

import re
from typing import Literal

from judges.evidence import FixEvidence
from judges.judge import Question, Verdict

Kind = Literal["bug", "feature", "other"]
_KEYWORDS: dict[Kind, str] = {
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


def _rule(case: FixEvidence) -> KindOfChange:
    """Decide by the first keyword in the title, or else in the whole statement."""
    for text in (case.title, case.statement):
        matches = []
        for kind, keywords in _KEYWORDS.items():
            match = re.search(keywords, text, re.IGNORECASE)
            if match:
                matches.append((match.start(), match[0], kind))
        if matches:
            _, keyword, kind = min(matches)
            return KindOfChange(reason=f'it says "{keyword}"', kind=kind)
    return KindOfChange(reason="it names no defect and no request", kind="other")


KIND = Question("kind", KindOfChange, ("kind",), _rule)
