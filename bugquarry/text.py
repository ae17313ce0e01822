"""Text on its way in from files and logs, and out to people."""

import re
from importlib.resources import files

import webencodings  # type: ignore[import-untyped]

_CONTROLS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_INVISIBLE = re.compile(
    r"[\xad\u034f\u061c\u115f\u1160\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\u3164\ufeff"
    r"\uffa0\ufff9-\ufffb\ud800-\udfff\U000e0000-\U000e007f\U000e0100-\U000e01ef]"
    # Emoji and some scripts need joiners, but never beside ASCII.
    r"|(?<![^\x00-\x7f])[\u200c\u200d]|[\u200c\u200d](?![^\x00-\x7f])"
)


def decode(data: bytes, errors: str = "replace") -> str:
    """Return bytes as text: UTF-8, or UTF-16 where a byte order mark says so.

    By default a bad byte becomes U+FFFD and stops nothing, as mined files need.
    For a file that a user hands in, see `bugquarry.user_files`.
    """
    text: str = webencodings.decode(data, "utf-8", errors)[0]
    return text


def printable(text: str) -> str:
    """Return text that shows what it holds, in a terminal or on a page.

    Terminal codes are removed. Characters that hide or reorder text are spelled out, as `\\u202e`.
    """
    text = _CONTROLS.sub("", text)
    return _INVISIBLE.sub(lambda found: ascii(found[0]).strip("'"), text)


def storable(text: str) -> str:
    """Return text that JSON and DuckDB accept: each byte that was not UTF-8 becomes `?`."""
    return text.encode(errors="replace").decode()


def shorten(text: str, limit: int) -> str:
    """Return a long text without its middle. A log names its causes at its start and its end."""
    if len(text) <= limit:
        return text
    head = limit // 4
    return f"{text[:head]} […] {text[head - limit :]}"


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as `1 task` or `1,200 tasks`."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def resource(package: str, name: str) -> str:
    """Return the content of a text file that ships inside one of our packages."""
    return files(package).joinpath(name).read_text(encoding="utf-8")
