"""Does a test that we wrote fail as its issue describes?"""

import re
from typing import NamedTuple

from bugquarry.records import FailureKind
from judges.evidence import Case
from judges.judge import Question, Verdict, yes_or_no

_RAISED = re.compile(r"(?m)^E {1,4}(?:\w+\.)*([A-Z]\w+)(?:: (.*)|$)")
_PANIC = re.compile(r"panicked at (?:'(.*)'|.*:\n(.*))")
_STUCK = re.compile(r"(?i)\bhang|\bstuck|deadlock|freez|infinite|for ?ever|never (return|end|fini)")
_CRASH = re.compile(r"(?i)segmentation fault|segfault|core dump|stack overflow|overflowed its")
_FEWEST_WORDS = 3


class Reproduction(NamedTuple):
    case: Case
    test: str
    failure: str
    """What the failing tests said before the fix."""
    kind: FailureKind


class Faithful(Verdict):
    shows_the_issue: bool

    def answers(self) -> dict[str, str]:
        return {"faithful": yes_or_no(self.shows_the_issue)}


def _rule(it: Reproduction) -> Faithful:
    """For a snippet of the issue's: its own assertion fails, or the issue reports that error."""
    statement = it.case.statement
    name, message = (_RAISED.findall(it.failure) or [("", "")])[-1]
    message = message or next(map("".join, _PANIC.findall(it.failure)), "")
    words, said = _words(message), _words(statement)
    echoed = len(words & said) * 3 >= len(words) * 2
    signs = {
        "an assertion of its own fails": it.kind == "assertion" and "assert" in statement,
        "it hangs, as reported": it.kind == "hang" and _STUCK.search(statement),
        "it crashes, as reported": _CRASH.search(statement)
        and re.search(f"ended with status -|{_CRASH.pattern[4:]}", it.failure),
        f"the issue reports its {name}": name.lower() in said
        and (echoed or not re.search(rf"{name}: \S", statement)),
        "the issue reports its message": len(words) >= _FEWEST_WORDS and echoed,
        "the issue reports a panic": "panicked" in it.failure
        and re.search("(?i)panic", statement)
        and "panicked at" not in statement,
        "the issue reports its compile error": it.kind == "compile"
        and any(code in statement for code in re.findall(r"\[(E\d{4})\]", it.failure)),
    }
    reason = next((reason for reason, holds in signs.items() if holds), None)
    return Faithful(
        reason=reason or "the issue does not report that failure", shows_the_issue=bool(reason)
    )


def _words(text: str) -> set[str]:
    """Paths and numbers differ from one machine to the next."""
    plain = (word for word in text.lower().split() if "/" not in word and "\\" not in word)
    return set(re.findall(r"[^\W\d]\w+", " ".join(plain)))


FAITHFUL = Question("faithful", Faithful, ("faithful",), _rule)
