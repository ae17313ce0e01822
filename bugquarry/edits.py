"""One file's change, line by line."""

import re
from typing import NamedTuple

_CONTEXT = 3
_SHORTEST_LINE = 20
_HEADER = re.compile(rb"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


class Hunk(NamedTuple):
    """Lines count from 0. An empty range lies where the other side's lines would go."""

    old: range
    new: range


class Edit(NamedTuple):
    path: str
    before: str
    after: str
    hunks: list[Hunk]
    """With no context."""

    @property
    def added(self) -> set[int]:
        return {line for hunk in self.hunks for line in hunk.new}

    @property
    def removed(self) -> set[int]:
        return {line for hunk in self.hunks for line in hunk.old}

    def as_in_a_patch(self) -> list[Hunk]:
        """Hunks whose context would touch are one."""
        joined: list[Hunk] = []
        for hunk in self.hunks:
            if joined and hunk.new.start - joined[-1].new.stop <= 2 * _CONTEXT:
                old, new = joined.pop()
                hunk = Hunk(range(old.start, hunk.old.stop), range(new.start, hunk.new.stop))
            joined.append(hunk)
        return joined

    def undoing(self, hunk: Hunk) -> str:
        lines = lines_of(self.after)
        lines[hunk.new.start : hunk.new.stop] = lines_of(self.before)[
            hunk.old.start : hunk.old.stop
        ]
        return "".join(lines)


def lines_of(text: str) -> list[str]:
    """As git counts them, each with its end."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def hunks_in(diff: bytes) -> list[Hunk]:
    def span(start: bytes, count: bytes) -> range:
        first = int(start) - (count != b"0")
        return range(first, first + int(count or 1))

    return [Hunk(span(a, b), span(c, d)) for a, b, c, d in _HEADER.findall(diff)]


def quoted_lines(patch: str, text: str) -> tuple[int, int]:
    """How many of a patch's new lines of code a text holds, and how many there are."""
    old, added = (
        {"".join(line.split()) for line in re.findall(pattern, patch, re.MULTILINE)}
        for pattern in (r"^-(?!-- )(.*)", r"^\+(?!\+\+ |[ \t]*(?:#|//|import |from |use ))(.*)")
    )
    new, said = [line for line in added - old if len(line) >= _SHORTEST_LINE], "".join(text.split())
    return sum(line in said for line in new), len(new)
