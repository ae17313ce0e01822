"""What a commit message says: its pull request, its issues and its words."""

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
    found = _PULL_IN_SUBJECT.search(message.partition("\n")[0]) or _PULL_IN_BODY.search(message)
    return int(next(filter(None, found.groups()))) if found else None


def issue_numbers(message: str) -> list[int]:
    lists = (found[1] for found in _ISSUES.finditer(message))
    numbers = {int(n) for text in lists for n in re.findall(_REFERENCE, text, re.IGNORECASE)}
    return sorted(number for number in numbers if number != pull_number(message))


def statement(message: str) -> str:
    """The message without git's own merge line, and without people's addresses."""
    return _TRAILER.sub("", _MERGE_SUBJECT.sub("", message)).strip()
