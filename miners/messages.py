"""Parsing a commit message: its pull request, its issues and its text."""

import re

_NUMBER = r"([1-9]\d{0,8})\b"
_PULL_IN_SUBJECT = re.compile(
    rf"^Merge pull request #{_NUMBER}|^(?:Auto merge|Rollup merge) of #{_NUMBER}|^Merge #{_NUMBER}"
    rf"|^Merged PR {_NUMBER}|\((?:pull request |PR )?#{_NUMBER}\)[ .]*$",
    re.ASCII,
)
_PULL_IN_BODY = re.compile(rf"(?m)^See merge request \S*!{_NUMBER}", re.ASCII)
_REFERENCE = rf"(?:#|GH-|https://github\.com/[\w.-]+/[\w.-]+/issues/){_NUMBER}"
_ISSUES = re.compile(
    rf"(?i)\b(?:close[sd]?|fix(?:e[sd]|ing)?|resolve[sd]?|issues?):?\s+(?:for\s+)?"
    rf"((?:{_REFERENCE}(?:\s*,\s*|\s+and\s+|\s*&\s*)?)+)",
    re.ASCII,
)
_TRAILER = re.compile(r"(?im)^((co-authored|signed-off|reviewed)-by:.*|-{5,})\n?")
_MERGE_SUBJECT = re.compile(r"\AMerge (pull request|branch|remote-tracking branch) .*")


def pull_number(message: str) -> int | None:
    """Return the number of the pull request that a commit says it landed."""
    subject = message.partition("\n")[0]
    match = _PULL_IN_SUBJECT.search(subject) or _PULL_IN_BODY.search(message)
    if not match:
        return None
    return next(int(group) for group in match.groups() if group)


def issue_numbers(message: str) -> list[int]:
    """Return the issues that a commit says it fixes."""
    numbers: set[int] = set()
    for match in _ISSUES.finditer(message):
        numbers.update(map(int, re.findall(_REFERENCE, match[1], re.IGNORECASE)))
    return sorted(number for number in numbers if number != pull_number(message))


def statement(message: str) -> str:
    """Return the message without git's own merge line, and without people's addresses."""
    return _TRAILER.sub("", _MERGE_SUBJECT.sub("", message)).strip()
