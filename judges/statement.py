"""Is the statement clear, and does it leak the fix?"""

import re

from bugquarry.edits import quoted_lines
from judges.evidence import FixEvidence
from judges.judge import Question, Verdict, yes_or_no

_MIN_WORDS = 15
_QUOTED_LINES = 3


class Statement(Verdict):
    is_clear: bool
    leaks_fix: bool

    def answers(self) -> dict[str, str]:
        return {"clear": yes_or_no(self.is_clear), "leaks": yes_or_no(self.leaks_fix)}


def judge_by_counting(case: FixEvidence) -> Statement:
    """Count the statement's words, and the lines of the fix that it quotes."""
    prose = re.sub(r"(?m)<!--[^>]*-->|https?://\S+|^#+ .*", "", case.statement)
    words = len(re.findall(r"[\u3040-\u9fff]|[^\W\d]\w+", prose))
    quoted, new = quoted_lines(case.patch, case.statement)
    return Statement(
        reason=f"it has {words} words, and quotes {quoted} of the fix's {new} new lines",
        is_clear=words >= _MIN_WORDS,
        leaks_fix=quoted >= _QUOTED_LINES or 0 < new <= 2 * quoted,
    )


STATEMENT = Question(
    "statement",
    Statement,
    ("clear", "leaks"),
    judge_by_counting,
    # A long text may still be vague, and prose may give the fix away.
    beyond_the_rule=frozenset({("clear", "yes"), ("leaks", "no")}),
)
