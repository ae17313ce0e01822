"""Exact texts that the fix computes and the tests expect, and that nothing tells.

No witness can be made for these, as no literal of the fix holds them.
"""

import re
from collections import Counter
from itertools import islice
from pathlib import PurePosixPath

from bugquarry.records import Finding
from envbuilder.languages.variation import Expectation
from verifier.audit.details import MAX_REQUIREMENT_CHARACTERS, as_code
from verifier.audit.flags import ASSERTS_UNSTATED_VALUE
from verifier.audit.graded_code import GradedCode
from verifier.audit.proved_task import ProvedTask

MAX_TOLD = 6
"""More assertions than this are no short requirement, but a copy of the tests."""
MAX_SEARCHES = 40
"""The most texts that are looked for in the whole base."""
_SHORTEST_TEXT = 4
_LONGEST_SEARCHED = 1000


def unstated_values(proved: ProvedTask, tests: GradedCode, told: list[str]) -> list[Finding]:
    """Return findings if the base fails for giving another text than one that nothing tells.

    Where the base crashes, the right result is mostly plain, so that alone is no finding.
    `told` is what the audit has added to the statement so far.
    """
    known = _KnownTexts(proved, tests, told)
    failing = (each for path, each in tests.expectations if _base_fails_on(path, each, proved))
    if all(map(known.tells, failing)):
        return []

    untold = (each for _, each in tests.expectations if not known.tells(each))
    unstated = list(islice(untold, MAX_TOLD + 1))
    sentences = list(dict.fromkeys(_sentence(each) for each in unstated))
    is_short = len(unstated) <= MAX_TOLD and max(map(len, sentences)) <= MAX_REQUIREMENT_CHARACTERS
    if is_short and all(each.stands_alone for each in unstated):
        reason = "The tests expect an exact text that nothing else gives."
        return [
            Finding(flag=ASSERTS_UNSTATED_VALUE, reason=reason, cured=True, requirement=sentence)
            for sentence in sentences
        ]
    example = sentences[0][:MAX_REQUIREMENT_CHARACTERS]
    reason = f"The tests expect a text that nothing gives, and no short requirement can: {example}"
    return [Finding(flag=ASSERTS_UNSTATED_VALUE, reason=reason)]


class _KnownTexts:
    """What a solver can read, or gets as a test's input."""

    def __init__(self, proved: ProvedTask, tests: GradedCode, told: list[str]) -> None:
        self._base = proved.fix.split.change.base
        self._searches_left = MAX_SEARCHES
        expected = Counter(text for _, each in tests.expectations for text in each.strings)
        inputs = {_plain(text) for text in Counter(tests.strings) - expected}
        long_inputs = [text for text in inputs if len(text) >= _SHORTEST_TEXT]
        self._inputs = sorted(long_inputs, key=lambda text: (-len(text), text))
        known = [proved.statement, *told, *inputs, *(edit.before for edit in proved.edits)]
        self._given = "\n".join(map(_plain, known))

    def tells(self, expectation: Expectation) -> bool:
        return all(map(self._has, expectation.strings))

    def _has(self, text: str) -> bool:
        """Return whether a text is known, as a whole or once the inputs are taken out of it."""
        parts = [_plain(text)]
        if parts[0] in self._given:
            return True
        for piece in self._inputs:
            parts = [rest for part in parts for rest in part.split(piece)]
        if all(len(part) < _SHORTEST_TEXT or part in self._given for part in parts):
            return True
        if not text.isprintable() or len(text) > _LONGEST_SEARCHED or not self._searches_left:
            return False
        self._searches_left -= 1
        return bool(self._base.grep(re.sub(r"([.\[\]\\()*+?{}|^$])", r"\\\1", text), "*"))


def _base_fails_on(path: str, expectation: Expectation, proved: ProvedTask) -> bool:
    """Return whether some failure before the fix is that of this assertion."""
    places = [f"{PurePosixPath(path).name}:{line + 1}:" for line in expectation.lines]
    messages = [each.message for each in proved.failures.values() if each.kind == "assertion"]
    return any(place in message for place in places for message in messages)


def _sentence(expectation: Expectation) -> str:
    subject = as_code(expectation.subject)
    return f"{subject} {expectation.relation} {as_code(expectation.expected)}."


def _plain(text: str) -> str:
    """Return a text without its spaces and backslashes, which differ from quote to quote."""
    return re.sub(r"[\s\\]", "", text)
