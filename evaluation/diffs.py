"""Splitting a patch as an agent wrote it into one diff a file, which git can read."""

import re
from typing import NamedTuple

_GIT_HEADER = re.compile(r"(?m)^(?=diff --git )")
_PLAIN_HEADER = re.compile(r"(?m)^(?=--- .*\n\+\+\+ .*\n@@ )")
_HUNK = re.compile(
    r"(?m)^@@ -(?P<old_start>\d{1,9})(?:,(?P<old_count>\d{1,9}))?"
    r" \+(?P<new_start>\d{1,9})(?:,(?P<new_count>\d{1,9}))? @@.*\n"
    r"(?P<body>(?:[-+ \\].*\n|\n)*)"
)
_MORE_CHANGES = re.compile(r"(?:(?!```|@@).*\n)*?[-+]")
_NAME = re.compile(r'(?m)^(?:---|\+\+\+) (?!/dev/null)"?([^\t\r\n"]+)')
_GIT_NAME = re.compile(r'diff --git .* "?([^\r\n"]+)')
_BINARY_STUB = re.compile(r'(?m)^Binary files .* and "?(?:b/)?(.*?)"? differ\r?$')


class FileDiff(NamedTuple):
    """What a patch does to one file."""

    path: str
    text: str
    prefixed: bool
    """Whether its names start with a folder to strip, such as `a/`."""
    anchored: bool
    """Whether every hunk removes a line, by which it can be placed with no context."""


def file_diffs(patch: str) -> list[FileDiff]:
    """Return each file's diff, with right line counts and without the prose around it."""
    diffs = []
    for text in _split_by_file(_undo_crlf(patch)):
        is_stub = _BINARY_STUB.search(text) and not _HUNK.search(text)
        if not is_stub:
            diffs.append(_file_diff(text))
    return diffs


def binary_stubs(patch: str) -> list[str]:
    """Return the binary files that a patch names without giving their content."""
    return _BINARY_STUB.findall(patch)


def _undo_crlf(patch: str) -> str:
    """Undo an editor's conversion of the whole patch to CRLF. Git's own headers have no CR."""
    header_has_cr = re.search(r"(?m)^(diff --git|\+\+\+) .*\r$", patch)
    has_bare_newline = re.search(r"[^\r]\n", patch)
    if header_has_cr and not has_bare_newline:
        return patch.replace("\r\n", "\n")
    return patch


def _split_by_file(patch: str) -> list[str]:
    texts = []
    for section in _GIT_HEADER.split(patch.removesuffix("\n") + "\n"):
        opening, *files = _PLAIN_HEADER.split(section)
        # Git's header belongs to the first file. Any other opening is prose.
        if opening.startswith("diff --git "):
            first = files.pop(0) if files else ""
            texts.append(opening + first)
        texts += files
    return texts


def _file_diff(text: str) -> FileDiff:
    hunks = list(_HUNK.finditer(text))
    header = text
    if hunks:
        header = text[: hunks[0].start()]
    names = _NAME.findall(header) or _GIT_NAME.findall(header) or ["(no name)"]
    prefixed = _are_prefixed(names)
    path = names[-1]
    if prefixed:
        path = path.partition("/")[2]
    return FileDiff(
        path=path,
        text=header + "".join(_recount(hunk) for hunk in hunks),
        prefixed=prefixed,
        anchored=all(re.search(r"(?m)^-", hunk["body"]) for hunk in hunks),
    )


def _are_prefixed(names: list[str]) -> bool:
    top_folders = {name.partition("/")[0] for name in names if "/" in name}
    return len(top_folders) > 1 or top_folders in ({"a"}, {"b"})


def _recount(hunk: re.Match[str]) -> str:
    """Return a hunk whose header has the true counts of its lines.

    Git would take the lines past a short count for prose, and drop them silently.
    """
    lines = _lines(hunk["body"])
    old_left = int(hunk["old_count"] or 1)
    new_left = int(hunk["new_count"] or 1)
    end = 0
    for line in lines:
        if old_left <= 0 and new_left <= 0 and not line.startswith("\\"):
            break
        old_left -= _is_old(line)
        new_left -= _is_new(line)
        end += 1

    if old_left > 0 or new_left > 0:
        rest = _MORE_CHANGES.match(hunk.string, hunk.end())
        if rest:
            return f"{hunk[0]}{rest[0]}\n"  # A line has lost its mark. Git will refuse that.

    ends_there = end == len(lines) or lines[end] in ("\n", "-- \n")
    if old_left == 0 and new_left == 0 and ends_there:
        lines = lines[:end]
    else:
        lines = _lines(hunk["body"].rstrip("\n") + "\n")
    old = f"-{hunk['old_start']},{sum(map(_is_old, lines))}"
    new = f"+{hunk['new_start']},{sum(map(_is_new, lines))}"
    return f"@@ {old} {new} @@\n{''.join(lines)}"


def _lines(text: str) -> list[str]:
    return re.findall(r".*\n", text)


def _is_old(line: str) -> bool:
    return not line.startswith(("+", "\\"))


def _is_new(line: str) -> bool:
    return not line.startswith(("-", "\\"))
