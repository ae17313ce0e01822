"""Reading the cells of a pairs file. Each function raises `ValueError` with what it expects."""

import re
from datetime import UTC, datetime

from bugquarry.clock import aware
from miners.clones.opening import repo_name

_NUMBER = re.compile(r"(?:#|https://\S+/(?:pull|issues)/)?([1-9][0-9]{0,8})(?:[.,]0{1,2}|/)?")


def repo(value: object) -> str:
    """Return the `owner/name` in a name or a GitHub address."""
    name = repo_name(str(value).strip())
    if not name:
        raise ValueError("owner/name")
    return name


def commit(value: object) -> str:
    """Return a full or abbreviated hash, in lower case."""
    if isinstance(value, str) and re.fullmatch("[0-9a-f]{7,64}", value.strip().lower()):
        return value.strip().lower()
    raise ValueError("a commit's hash")


def number(value: object) -> int:
    """Return the number in a cell such as `12`, `#12`, `12.0` or a link to a pull request."""
    match = _NUMBER.fullmatch(str(value).strip())
    if not match:
        raise ValueError("a whole number, without separators")
    return int(match[1])


def numbers(value: object) -> list[int]:
    """Return the numbers in a list, or in a text with any usual separator."""
    if isinstance(value, list):
        return [number(item) for item in value]
    return [number(item) for item in re.findall(r"""[^\s,;|'"\[\]()]+""", str(value))]


def date(value: object) -> datetime:
    """Return an ISO date or time, with a time zone."""
    try:
        moment = aware(datetime.fromisoformat(str(value).strip()))
    except ValueError:
        raise ValueError("a date with the year first, such as 2025-03-31") from None
    # Programs write the year 1 or 1970 for "no date".
    if not 1970 < moment.year <= datetime.now(UTC).year + 1:
        raise ValueError("a date between 1971 and today")
    return moment


def statement(value: object) -> str:
    """Return the text of a cell, which may also be an issue as GitHub's API gives it."""
    if isinstance(value, dict) and value.keys() & {"title", "body"}:
        parts = [value[name] for name in ("title", "body") if value.get(name)]
        if all(isinstance(part, str) for part in parts):
            return "\n\n".join(parts)
    if isinstance(value, str):
        return value
    raise ValueError("text, or an object with a title and a body")
