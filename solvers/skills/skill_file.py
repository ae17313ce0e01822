"""SKILL.md, in the Agent Skills format."""

import re
from collections.abc import Sequence
from pathlib import Path

from bugquarry.errors import InputError
from bugquarry.templates import render
from bugquarry.text import printable
from bugquarry.user_files import read_text

NAME = "bug-repair"
"""Also that of the file's folder, as the format asks."""
MAX_BYTES = 100_000
_FRONT_MATTER = re.compile(r"(?s)\A\s*---[ \t]*\n.*?\n---[ \t]*(\n|\Z)")


def skill_file(instructions: Sequence[str]) -> str:
    return render("solvers.skills", "SKILL.md.j2", name=NAME, instructions=instructions)


def body_of(text: str) -> str:
    """What an agent is told."""
    return _FRONT_MATTER.sub("", printable(re.sub(r"\r\n?", "\n", text))).strip()


def read_skill(path: Path) -> str:
    """From the file, or from its folder."""
    if path.is_dir():
        named = (each for each in path.iterdir() if each.name.lower() == "skill.md")
        path = next(named, path / "SKILL.md")
    if not path.is_file():
        raise InputError(f"{path} does not exist. Name a SKILL.md, or its folder.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path} is over {MAX_BYTES // 1000} KB, and goes into every prompt. Cut it."
        )
    if "\0" in (text := read_text(path)):
        raise InputError(f"{path} is not text. Name a SKILL.md.")
    if not (body := body_of(text)):
        raise InputError(f"{path} holds no instructions. Leave out --skill.")
    return body
