"""The blocks of code in an issue's Markdown."""

import re
import textwrap

MAX_CHARACTERS = 100_000
MAX_BLOCKS = 20
_FENCE = re.compile(r"[ \t>]*+(`{3,}+|~{3,}+)[ \t]*+([\w+-]*+)[^`]*+")


def code_blocks(statement: str, tags: tuple[str, ...]) -> tuple[list[str], str]:
    """The fenced blocks with one of these tags or none; and all that lies outside any."""
    blocks: list[tuple[str, list[str]]] = []
    outside: list[str] = []
    fence = None
    for line in statement[:MAX_CHARACTERS].splitlines():
        if fence and line.strip().startswith(fence):
            fence = None
        elif fence:
            blocks[-1][1].append(line)
        elif opening := _FENCE.fullmatch(line):
            fence = opening[1]
            blocks.append((opening[2].lower(), []))
            outside.append("```")
        else:
            outside.append(line)
    code = [textwrap.dedent("\n".join(lines)) for tag, lines in blocks if tag in ("", *tags)]
    return [text.strip("\n") for text in code if text.strip()][:MAX_BLOCKS], "\n".join(outside)
