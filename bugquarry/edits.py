"""One file's change, line by line."""

import re
from typing import NamedTuple

_SHORTEST_LINE = 20
_REMOVED_LINE = re.compile(r"(?m)^-(?!-- )(.*)")
_ADDED_CODE_LINE = re.compile(r"(?m)^\+(?!\+\+ |[ \t]*(?:#|//|import |from |use ))(.*)")
"""An added line that is neither a comment nor an import."""
_HUNK_HEADER = re.compile(rb"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


class Hunk(NamedTuple):
    """The lines that one part of a diff removes (`old`) and adds (`new`).

    Lines count from 0. An empty range lies where the other side's lines would go.
    """

    old: range
    new: range


class Edit(NamedTuple):
    """A file's text before and after a change, and the lines that differ."""

    path: str
    before: str
    after: str
    hunks: list[Hunk]
    """Without context lines, as `git diff -U0` gives them."""

    @property
    def added(self) -> set[int]:
        """The numbers of the added lines, in `after`."""
        return {line for hunk in self.hunks for line in hunk.new}

    @property
    def removed(self) -> set[int]:
        """The numbers of the removed lines, in `before`."""
        return {line for hunk in self.hunks for line in hunk.old}

    @property
    def removed_text(self) -> str:
        """The removed lines."""
        lines = lines_of(self.before)
        return "".join(lines[at] for at in sorted(self.removed))

    def undoing(self, *hunks: Hunk) -> str:
        """Return the file's text after the change, but with these hunks reverted."""
        old_lines = lines_of(self.before)
        lines = lines_of(self.after)
        for hunk in sorted(set(hunks), key=lambda hunk: hunk.new.start, reverse=True):
            lines[hunk.new.start : hunk.new.stop] = old_lines[hunk.old.start : hunk.old.stop]
        return "".join(lines)


def lines_of(text: str) -> list[str]:
    """Return the lines as git counts them, each with its line end."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def hunks_in(diff: bytes) -> list[Hunk]:
    """Return the hunks that the `@@` lines of a diff describe."""
    hunks = []
    for old_start, old_count, new_start, new_count in _HUNK_HEADER.findall(diff):
        hunks.append(Hunk(_line_range(old_start, old_count), _line_range(new_start, new_count)))
    return hunks


def _line_range(start: bytes, count: bytes) -> range:
    if count == b"0":  # git then names the line before the gap.
        return range(int(start), int(start))
    first = int(start) - 1
    return range(first, first + int(count or 1))


def quoted_lines(patch: str, text: str) -> tuple[int, int]:
    """Return how many of a patch's new lines of code a text holds, and how many there are."""
    removed = {_without_spaces(line) for line in _REMOVED_LINE.findall(patch)}
    added = {_without_spaces(line) for line in _ADDED_CODE_LINE.findall(patch)}
    new_lines = [line for line in added - removed if len(line) >= _SHORTEST_LINE]
    compact_text = _without_spaces(text)
    quoted = [line for line in new_lines if line in compact_text]
    return len(quoted), len(new_lines)


def _without_spaces(text: str) -> str:
    return "".join(text.split())
