"""A detail of a fix that its statement does not give, and the witness that does without it."""

import json
from typing import NamedTuple

MAX_REQUIREMENT_CHARACTERS = 400
MAX_REQUIREMENTS = 20
"""The most that one detail may add to a statement."""


class Detail(NamedTuple):
    """Something that the graded tests may demand, although no solver could know it."""

    flag: str
    description: str
    """What it is, such as "the number 3 for `max_redirects`"."""
    witness: dict[str, str]
    """By path, the files of a fix that differs only in this. Empty if no run is needed."""
    requirements: tuple[str, ...] = ()
    """Sentences that tell it."""
    interface: str | None = None
    """How it is listed in the task's `interface`, in place of any requirement."""
    is_in_tests: bool = True
    """Whether the tests' text shows it, so that it is in doubt even if its witness never runs."""
    is_apart: bool = False
    """Whether the statement asks for nothing of its kind. It is better not graded than told."""
    only_for: set[str] | None = None
    """Its witness is a right fix only if no test fails but these. Such a detail cannot be told."""
    breaks_on: str | None = None
    """A word of its witness. A crash that names it shows that the text was code, such as SQL."""


def quoted(text: str) -> str:
    """Return mined text on one line, as a string in inline code."""
    return as_code(json.dumps(text, ensure_ascii=False))


def as_code(code: str) -> str:
    """Return inline Markdown code that no backtick of the text can end."""
    code = " ".join(code.split("\n"))
    fence = "`"
    while fence in code:
        fence += "`"
    if len(fence) > 1:
        code = f" {code} "
    return f"{fence}{code}{fence}"


def respelled(word: str) -> str:
    """Return another word that is valid wherever this one is, and that does not contain it."""
    return f"{word[:-1]}q{word[-1]}x"
