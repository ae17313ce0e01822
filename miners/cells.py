"""Reading the cells of a pairs file. Each function raises `ValueError` with what it expects."""

import re
from datetime import UTC, datetime
from typing import Any

from bugquarry.clock import aware
from miners.clones.opening import repo_name

_NUMBER = re.compile(r"(?:#|https://\S+/(?:pull|issues)/)?([1-9][0-9]{0,8})(?:[.,]0{1,2}|/)?")


def repo(value: Any) -> str:
    if name := repo_name(str(value).strip()):
        return name
    raise ValueError("owner/name")


def commit(value: Any) -> str:
    if isinstance(value, str) and re.fullmatch("[0-9a-f]{7,64}", value.strip().lower()):
        return value.strip().lower()
    raise ValueError("a commit's hash")


def number(value: Any) -> int:
    if found := _NUMBER.fullmatch(str(value).strip()):
        return int(found[1])
    raise ValueError("a whole number, without separators")


def numbers(value: Any) -> list[int]:
    items = value if isinstance(value, list) else re.findall(r"""[^\s,;|'"\[\]()]+""", str(value))
    return list(map(number, items))


def date(value: Any) -> datetime:
    try:
        moment = aware(datetime.fromisoformat(str(value).strip()))
    except ValueError:
        raise ValueError("a date with the year first, such as 2025-03-31") from None
    # Programs write the year 1 or 1970 for "no date".
    if not 1970 < moment.year <= datetime.now(UTC).year + 1:
        raise ValueError("a date between 1971 and today")
    return moment


def statement(value: Any) -> str:
    """Text, or an issue as GitHub's API gives it."""
    if isinstance(value, dict) and value.keys() & {"title", "body"}:
        parts = [value[name] for name in ("title", "body") if value.get(name)]
        if all(isinstance(part, str) for part in parts):
            return "\n\n".join(parts)
    if isinstance(value, str):
        return value
    raise ValueError("text, or an object with a title and a body")
