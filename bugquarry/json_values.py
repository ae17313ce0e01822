"""The JSON values in a text, however they are laid out. A broken one costs only its line."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_COMMENT_OR_VALUE = re.compile(r"(?m)^[ \t]*(?:#|//).*|(?P<value>[^\s,\ufeff])")
_FIRST_WINDOW = 4096
_LONGEST_TOKEN = 16
"""An error this near to a window's end may come from a cut token, such as `-Infinity`."""


class JsonObject(dict[str, Any]):
    """A JSON object that remembers a repeated key."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


class ParsedJson(NamedTuple):
    """A value with the line on which it starts, or the problem that was found there."""

    line: int
    value: Any
    problem: str | None = None


class _InvalidJson(Exception):
    def __init__(self, cause: str, position: int) -> None:
        super().__init__(f"it is not valid JSON ({cause})")
        self.position = position


class _TooDeep(_InvalidJson):
    def __init__(self, position: int, read_until: int) -> None:
        super().__init__("it opens brackets that it never closes, or too many", position)
        self.read_until = read_until


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=JsonObject)


def json_values(text: str) -> Iterator[ParsedJson]:
    """Yield each value with its line, and a problem for each that is not valid."""
    text = re.sub(r"\r\n?", "\n", text) + "\n"
    position = 0
    line = 1
    broken_until = 0  # The end of a reported value that spreads over lines.
    deep_until = 0  # Up to here, unclosed lines nest in each other, so each is read alone.
    while True:
        found = _COMMENT_OR_VALUE.search(text, position)
        if not found:
            return
        start = found.start()
        line += text.count("\n", position, start)
        position = found.end()
        if not found["value"]:
            continue
        end = len(text)
        if start < deep_until:
            end = text.index("\n", start)
        try:
            value, position = _decode_between(text, start, end)
        except _InvalidJson as invalid:
            if isinstance(invalid, _TooDeep):
                deep_until = invalid.read_until
            position = text.index("\n", start)
            if start < broken_until:
                continue
            faulty_line = line
            if not text[start + 1 : position].strip():  # A bracket alone on its line.
                faulty_line += text.count("\n", start, invalid.position)
                broken_until = invalid.position + 1
            yield ParsedJson(faulty_line, None, str(invalid))
            continue
        # Of the pieces of a broken value, only whole objects count.
        if start >= broken_until or isinstance(value, dict):
            yield ParsedJson(line, value)
        line += text.count("\n", start, position)


def _decode_between(text: str, start: int, end: int) -> tuple[Any, int]:
    """Return the value that begins at `start`, and where it ends.

    Each error of `json` counts all the lines before it. So the decoder sees only a window of the
    text, which grows for as long as the value needs more.
    """
    size = _FIRST_WINDOW
    while True:
        window = text[start : min(start + size, end)]
        try:
            value, length = _DECODER.raw_decode(window)
        except json.JSONDecodeError as error:
            open_string = error.msg.startswith("Unterminated")
            if start + size < end and (open_string or error.pos > size - _LONGEST_TOKEN):
                size *= 4
                continue
            position = start + error.pos
            if open_string or position == len(text):
                raise _InvalidJson("the file looks cut off", min(position, len(text) - 1)) from None
            raise _InvalidJson(error.msg, position) from None
        except RecursionError:
            raise _TooDeep(start, start + len(window)) from None
        except ValueError:
            raise _InvalidJson("a number is too long", start) from None
        return value, start + length
