"""The agent's tools for files. A form's docstring, title and fields are what the model reads."""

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
_LINES_AROUND_AN_EDIT = 4


class _FileForm(BaseModel):
    path: str = Field(description=f"Absolute, or from {TESTBED}", pattern=r"^[^\x00]+$")

    @property
    def quoted_path(self) -> str:
        return shlex.quote(posixpath.join(TESTBED, self.path))


class ViewFile(_FileForm, title="View"):
    """Show a file with line numbers, or list a folder."""

    first_line: int = Field(1, ge=1)
    last_line: int | None = Field(None, ge=1)


class EditFile(_FileForm, title="Edit"):
    """Replace a text that occurs exactly once in a file."""

    old: str = Field(min_length=1, description="To the character, without line numbers")
    new: str


class CreateFile(_FileForm, title="Create"):
    """Write a whole file, making its folders."""

    text: str


class _FileProblem(Exception):
    """Its message is the tool's answer."""


def view(workspace: Workspace, form: ViewFile) -> str:
    """Return a file's numbered lines, or a folder's entries."""
    listing = workspace.execute(f"test -d {form.quoted_path} && ls -Ap {form.quoted_path}")
    if listing.status == 0:
        return listing.output or "The folder is empty."
    try:
        text = _read(workspace, form)
    except _FileProblem as problem:
        return str(problem)
    if "\0" in text:
        return "It is a binary file."
    return _numbered(text, form.first_line, form.last_line)


def edit(workspace: Workspace, form: EditFile) -> str:
    """Replace a text in a file, and return the lines around the change."""
    try:
        text = _read(workspace, form)
        old = _with_line_endings_of(text, form.old)
        new = _with_line_endings_of(text, form.new)
        _check_occurs_once(old, text, form.path)
        changed = text.replace(old, new)
        _write(workspace, form, changed)
    except _FileProblem as problem:
        return str(problem)
    line = text.count("\n", 0, text.index(old)) + 1
    first = max(1, line - _LINES_AROUND_AN_EDIT)
    last = line + new.count("\n") + _LINES_AROUND_AN_EDIT
    return f"It now reads:\n{_numbered(changed, first, last)}"


def create(workspace: Workspace, form: CreateFile) -> str:
    """Write a whole file, and return what to tell the model."""
    try:
        _write(workspace, form, form.text)
    except _FileProblem as problem:
        return str(problem)
    return f"Wrote {form.path}."


def _with_line_endings_of(file_text: str, text: str) -> str:
    is_mostly_crlf = file_text.count("\r\n") * 2 > file_text.count("\n")
    if is_mostly_crlf:
        return re.sub(r"\r?\n", "\r\n", text)
    return text


def _check_occurs_once(old: str, text: str, path: str) -> None:
    count = text.count(old)
    if count == 1:
        return
    remedy = "Include more of the lines around it." if count else "View it, and copy exactly."
    raise _FileProblem(f"Nothing was changed: `old` occurs {count} times in {path}. {remedy}")


def _numbered(text: str, first: int, last: int | None) -> str:
    lines = lines_of(text)
    shown = ""
    for number, line in enumerate(lines[first - 1 : last], first):
        if len(shown) > _VIEW_CHARACTERS:
            return f"{shown}[…] It has {len(lines)} lines. Go on from line {number}."
        shown += f"{number}\t{shorten(printable(line), 1000)}"
    return shown or f"There are no such lines. It has {len(lines)}."


def _read(workspace: Workspace, form: _FileForm) -> str:
    path = form.quoted_path
    copy = f"test -f {path} && head -c {MAX_FILE_BYTES + 1} {path} >{SCRATCH}/file"
    if workspace.execute(copy).status != 0:
        raise _FileProblem(f"There is no file {form.path}.")
    data = fetch(workspace.box(), "file")
    if len(data) > MAX_FILE_BYTES:
        raise _FileProblem(f"{form.path} is too large for this tool. Use the shell.")
    return data.decode(errors="surrogateescape")


def _write(workspace: Workspace, form: _FileForm, text: str) -> None:
    path = form.quoted_path
    workspace.box().put({"file": text.encode(errors="surrogateescape")})
    done = workspace.execute(f'mkdir -p "$(dirname {path})" && cat {SCRATCH}/file >{path}')
    if done.status != 0:
        raise _FileProblem(f"{form.path} cannot be written: {done.output}")
