"""A patch as an agent wrote it, in parts that git reads rightly."""

import re
from typing import NamedTuple

_GIT_HEADER = re.compile(r"(?m)^(?=diff --git )")
_PLAIN_HEADER = re.compile(r"(?m)^(?=--- .*\n\+\+\+ .*\n@@ )")
_HUNK = re.compile(
    r"(?m)^@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@.*\n((?:[-+ \\].*\n|\n)*)"
)
_MORE_CHANGES = re.compile(r"(?:(?!```|@@).*\n)*?[-+]")
_NAME = re.compile(r'(?m)^(?:---|\+\+\+) (?!/dev/null)"?([^\t\r\n"]+)')
_GIT_NAME = re.compile(r'diff --git .* "?([^\r\n"]+)')
_NO_CONTENT = re.compile(r'(?m)^Binary files .* and "?(?:b/)?(.*?)"? differ\r?$')


class Part(NamedTuple):
    """What a patch does to one file."""

    path: str
    text: str
    prefixed: bool
    """Whether its names start with a folder to strip, such as `a/`."""
    anchored: bool
    """Whether every hunk removes a line, by which it can be placed with no context."""


def parts_of(patch: str) -> tuple[list[Part], list[str]]:
    """Also the binary files that it names without their content."""
    if re.search(r"(?m)^(diff --git|\+\+\+) .*\r$", patch) and not re.search(r"[^\r]\n", patch):
        patch = patch.replace("\r\n", "\n")  # An editor saved it: git's own headers have no CR.
    texts = []
    for section in _GIT_HEADER.split(patch.removesuffix("\n") + "\n"):
        opening, *files = _PLAIN_HEADER.split(section)
        if opening.startswith("diff --git "):  # It heads the first file. Any other is prose.
            files[:1] = [opening + "".join(files[:1])]
        texts += files
    usable = (text for text in texts if _HUNK.search(text) or not _NO_CONTENT.search(text))
    return list(map(_part, usable)), _NO_CONTENT.findall(patch)


def _part(text: str) -> Part:
    hunks = list(_HUNK.finditer(text))
    head = text[: hunks[0].start()] if hunks else text
    names = _NAME.findall(head) or _GIT_NAME.findall(head) or ["(no name)"]
    tops = {name.partition("/")[0] for name in names if "/" in name}
    prefixed = len(tops) > 1 or (bool(tops) and tops <= {"a", "b"})
    path = names[-1].partition("/")[2] if prefixed else names[-1]
    anchored = all(re.search(r"(?m)^-", hunk[5]) for hunk in hunks)
    return Part(path, head + "".join(map(_counted, hunks)), prefixed, anchored)


def _counted(hunk: re.Match[str]) -> str:
    """Git would take the lines past a short count for prose, and drop them without a word."""
    lines = re.findall(r".*\n", hunk[5])
    old_due, new_due, end = int(hunk[2] or 1), int(hunk[4] or 1), 0
    while end < len(lines) and (old_due > 0 or new_due > 0 or lines[end][0] == "\\"):
        old_due -= lines[end][0] not in "+\\"
        new_due -= lines[end][0] not in "-\\"
        end += 1
    if max(old_due, new_due) > 0 and (rest := _MORE_CHANGES.match(hunk.string, hunk.end())):
        return f"{hunk[0]}{rest[0]}\n"  # A line has lost its mark. Git refuses that.
    if (old_due, new_due) == (0, 0) and lines[end : end + 1] in ([], ["\n"], ["-- \n"]):
        lines = lines[:end]
    else:
        lines = re.findall(r".*\n", hunk[5].rstrip("\n") + "\n")
    old, new = (sum(line[0] not in other for line in lines) for other in ("+\\", "-\\"))
    return f"@@ -{hunk[1]},{old} +{hunk[3]},{new} @@\n{''.join(lines)}"
