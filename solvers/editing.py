"""The agent's tools for files."""

import posixpath
import re
import shlex

from pydantic import BaseModel, Field

from bugquarry.edits import lines_of
from bugquarry.text import printable, shorten
from envbuilder.docker.recipe import TESTBED
from envbuilder.docker.sandbox import SCRATCH
from envbuilder.runner.agent_shell import MAX_OUTPUT_CHARACTERS
from solvers.workspace import Workspace, fetch

MAX_FILE_BYTES = 5_000_000
_VIEW_CHARACTERS = 2 * MAX_OUTPUT_CHARACTERS
_AROUND_AN_EDIT = 4


class _OnAFile(BaseModel):
    path: str = Field(description=f"Absolute, or from {TESTBED}", pattern=r"^[^\x00]+$")

    @property
    def word(self) -> str:
        return shlex.quote(posixpath.join(TESTBED, self.path))


class View(_OnAFile):
    """Show a file with line numbers, or list a folder."""

    first_line: int = Field(1, ge=1)
    last_line: int | None = Field(None, ge=1)


class Edit(_OnAFile):
    """Replace a text that occurs exactly once in a file."""

    old: str = Field(min_length=1, description="To the character, without line numbers")
    new: str


class Create(_OnAFile):
    """Write a whole file, making its folders."""

    text: str


class _Failed(Exception):
    pass


def view(desk: Workspace, form: View) -> str:
    listing = desk.execute(f"test -d {form.word} && ls -Ap {form.word}")
    if listing.status == 0:
        return listing.output or "The folder is empty."
    try:
        text = _read(desk, form)
    except _Failed as failure:
        return str(failure)
    return (
        "It is a binary file." if "\0" in text else _numbered(text, form.first_line, form.last_line)
    )


def edit(desk: Workspace, form: Edit) -> str:
    try:
        text, old, new = _read(desk, form), form.old, form.new
        if text.count("\r\n") * 2 > text.count("\n"):
            old, new = (re.sub(r"\r?\n", "\r\n", each) for each in (old, new))
        if (count := text.count(old)) != 1:
            remedy = (
                "Include more of the lines around it." if count else "View it, and copy exactly."
            )
            return f"Nothing was changed: `old` occurs {count} times in {form.path}. {remedy}"
        _write(desk, form, changed := text.replace(old, new))
    except _Failed as failure:
        return str(failure)
    first = text.count("\n", 0, text.index(old)) + 1
    last = first + new.count("\n") + _AROUND_AN_EDIT
    return f"It now reads:\n{_numbered(changed, max(1, first - _AROUND_AN_EDIT), last)}"


def create(desk: Workspace, form: Create) -> str:
    try:
        _write(desk, form, form.text)
    except _Failed as failure:
        return str(failure)
    return f"Wrote {form.path}."


def _numbered(text: str, first: int, last: int | None) -> str:
    lines, room = lines_of(text), _VIEW_CHARACTERS
    shown: list[str] = []
    for number, line in enumerate(lines[first - 1 : last], first):
        if room < 0:
            return "".join(shown) + f"[…] It has {len(lines)} lines. Go on from line {number}."
        shown.append(f"{number}\t{shorten(printable(line), 1000)}")
        room -= len(shown[-1])
    return "".join(shown) or f"There are no such lines. It has {len(lines)}."


def _read(desk: Workspace, form: _OnAFile) -> str:
    done = desk.execute(
        f"test -f {form.word} && head -c {MAX_FILE_BYTES + 1} {form.word} >{SCRATCH}/file"
    )
    if done.status != 0:
        raise _Failed(f"There is no file {form.path}.")
    if len(data := fetch(desk.box(), "file")) > MAX_FILE_BYTES:
        raise _Failed(f"{form.path} is too large for this tool. Use the shell.")
    return data.decode(errors="surrogateescape")


def _write(desk: Workspace, form: _OnAFile, text: str) -> None:
    desk.box().put({"file": text.encode(errors="surrogateescape")})
    done = desk.execute(f'mkdir -p "$(dirname {form.word})" && cat {SCRATCH}/file >{form.word}')
    if done.status != 0:
        raise _Failed(f"{form.path} cannot be written: {done.output}")
