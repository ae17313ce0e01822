"""The blocks of code in an issue's Markdown."""

import re
import textwrap

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock

MAX_CHARACTERS = 100_000
MAX_BLOCKS = 20
_TAG = re.compile(r"[\w+-]*")


def code_blocks(statement: str, tags: tuple[str, ...]) -> tuple[list[str], str]:
    """Return the fenced blocks that have one of these tags or none, and the text outside all.

    In that text, a line of three backticks stands for each block.
    """
    lines = statement[:MAX_CHARACTERS].splitlines()
    text = "\n".join(lines)
    if "```" not in text and "~~~" not in text:
        return [], text
    blocks = []
    outside = []
    last_end = 0
    for token in _fence_parser().parse(text):
        if token.type != "fence" or token.map is None:
            continue
        start, end = token.map
        outside += [*lines[last_end:start], "```"]
        last_end = end
        code = textwrap.dedent(token.content).strip("\n")
        if code.strip() and _tag_in(token.info) in ("", *tags):
            blocks.append(code)
    outside += lines[last_end:]
    return blocks[:MAX_BLOCKS], "\n".join(outside)


def _fence_parser() -> MarkdownIt:
    """Return a parser of fences and quotes alone.

    Issues often put a fence into a list, a paragraph or HTML in a way that CommonMark would not
    accept. Without those rules, a fence counts wherever it starts a line.
    """
    parser = MarkdownIt("zero").enable(["fence", "blockquote"])
    parser.block.ruler.at("paragraph", _skip_line)
    return parser


def _skip_line(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    state.line = line + 1
    return True


def _tag_in(info: str) -> str:
    """Return the first word after an opening fence: `rust` for "Rust,no_run"."""
    tag = _TAG.match(info.strip())
    return tag[0].lower() if tag else ""
