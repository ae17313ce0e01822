"""Does a test that we wrote fail as its issue describes?"""

import re
from typing import NamedTuple

from bugquarry.records import FailureKind
from judges.evidence import FixEvidence
from judges.judge import Question, Verdict, yes_or_no

_RAISED = re.compile(r"(?m)^E {1,4}(?:\w+\.)*([A-Z]\w+)(?:: (.*)|$)")
_PANIC = re.compile(r"panicked at (?:'(.*)'|.*:\n(.*))")
_STUCK = re.compile(r"(?i)\bhang|\bstuck|deadlock|freez|infinite|for ?ever|never (return|end|fini)")
_CRASH = "segmentation fault|segfault|core dump|stack overflow|overflowed its"
_MIN_WORDS = 3


class FailingTest(NamedTuple):
    """A test that was written for an issue, and how it fails."""

    case: FixEvidence
    test: str
    failure: str
    """The output of the failing tests before the fix."""
    kind: FailureKind


class Faithful(Verdict):
    shows_the_issue: bool

    def answers(self) -> dict[str, str]:
        return {"faithful": yes_or_no(self.shows_the_issue)}


def _rule(evidence: FailingTest) -> Faithful:
    """Judge a test that was extracted from the issue, by whether the issue reports its failure."""
    reason = _reported_symptom(evidence)
    if reason:
        return Faithful(reason=reason, shows_the_issue=True)
    return Faithful(reason="the issue does not report that failure", shows_the_issue=False)


def _reported_symptom(evidence: FailingTest) -> str | None:
    """Return what the test's failure has in common with the issue, if anything."""
    statement = evidence.case.statement
    failure = evidence.failure
    if evidence.kind == "assertion" and "assert" in statement:
        return "an assertion of its own fails"
    if evidence.kind == "hang" and _STUCK.search(statement):
        return "it hangs, as reported"
    crashes = re.search(_CRASH, failure) or "ended with status -" in failure
    if crashes and re.search(_CRASH, statement, re.IGNORECASE):
        return "it crashes, as reported"

    name, message = _error_in(failure)
    message_words = _words(message)
    issue_words = _words(statement)
    quotes_message = len(message_words & issue_words) * 3 >= len(message_words) * 2
    quotes_any_message = re.search(rf"{name}: \S", statement)
    if name.lower() in issue_words and (quotes_message or not quotes_any_message):
        return f"the issue reports its {name}"
    if len(message_words) >= _MIN_WORDS and quotes_message:
        return "the issue reports its message"

    mentions_panic = re.search("(?i)panic", statement) and "panicked at" not in statement
    if "panicked" in failure and mentions_panic:
        return "the issue reports a panic"
    error_codes = re.findall(r"\[(E\d{4})\]", failure)
    if evidence.kind == "compile" and any(code in statement for code in error_codes):
        return "the issue reports its compile error"
    return None


def _error_in(failure: str) -> tuple[str, str]:
    """Return the name and message of the last exception, or else the first panic's message."""
    name = message = ""
    raised = _RAISED.findall(failure)
    if raised:
        name, message = raised[-1]
    panic = _PANIC.search(failure)
    if panic and not message:
        message = "".join(panic.groups(""))
    return name, message


def _words(text: str) -> set[str]:
    """Return a text's words, without the paths and numbers that differ between machines."""
    plain = (word for word in text.lower().split() if "/" not in word and "\\" not in word)
    return set(re.findall(r"[^\W\d]\w+", " ".join(plain)))


FAITHFUL = Question("faithful", Faithful, ("faithful",), _rule)
