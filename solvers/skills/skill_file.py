"""Writing and reading SKILL.md, in the Agent Skills format."""

import re
from collections.abc import Sequence
from pathlib import Path

from bugquarry.errors import InputError
from bugquarry.templates import render
from bugquarry.text import printable
from bugquarry.user_files import read_text

NAME = "bug-repair"
"""The skill's name, which the format asks its folder to have too."""
MAX_BYTES = 100_000
_FRONT_MATTER = re.compile(r"(?s)\A\s*---[ \t]*\n.*?\n---[ \t]*(\n|\Z)")


def render_skill(instructions: Sequence[str]) -> str:
    """Return the text of a SKILL.md with these instructions."""
    return render("solvers.skills", "SKILL.md.j2", name=NAME, instructions=instructions)


def body_of(text: str) -> str:
    """Return a skill without its front matter, which is what the agent is told."""
    return _FRONT_MATTER.sub("", printable(re.sub(r"\r\n?", "\n", text))).strip()


def read_skill(path: Path) -> str:
    """Return the body of a user's skill, given its file or its folder."""
    if path.is_dir():
        named = (each for each in path.iterdir() if each.name.lower() == "skill.md")
        path = next(named, path / "SKILL.md")
    if not path.is_file():
        raise InputError(f"{path} does not exist. Name a SKILL.md, or its folder.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path} is over {MAX_BYTES // 1000} KB, and goes into every prompt. Cut it."
        )
    text = read_text(path)
    if "\0" in text:
        raise InputError(f"{path} is not text. Name a SKILL.md.")
    body = body_of(text)
    if not body:
        raise InputError(f"{path} holds no instructions. Leave out --skill.")
    return body
