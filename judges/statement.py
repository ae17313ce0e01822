"""Is the statement clear, and does it leak the fix?"""

import re

from judges.evidence import Case
from judges.panel import Question, Verdict, yes_or_no

_FEWEST_WORDS = 15
_SHORTEST_LINE = 20
_QUOTED_LINES = 3


class Statement(Verdict):
    is_clear: bool
    leaks_fix: bool

    def answers(self) -> dict[str, str]:
        return {"clear": yes_or_no(self.is_clear), "leaks": yes_or_no(self.leaks_fix)}


def _rule(case: Case) -> Statement:
    prose = re.sub(r"(?m)<!--[^>]*-->|https?://\S+|^#+ .*", "", case.statement)
    words = len(re.findall(r"[\u3040-\u9fff]|[^\W\d]\w+", prose))
    said, old = _squeezed(case.statement), set(map(_squeezed, case.lines("-")))
    code = (line for line in case.lines("+") if not re.match(r"\s*(#|//|import |from |use )", line))
    new = {line for line in map(_squeezed, code) if len(line) >= _SHORTEST_LINE} - old
    quoted = sum(line in said for line in new)
    return Statement(
        reason=f"it has {words} words, and quotes {quoted} of the fix's {len(new)} new lines",
        is_clear=words >= _FEWEST_WORDS,
        leaks_fix=quoted >= _QUOTED_LINES or 0 < len(new) <= 2 * quoted,
    )


def _squeezed(text: str) -> str:
    return "".join(text.split())


STATEMENT = Question("statement", Statement, ("clear", "leaks"), _rule)
