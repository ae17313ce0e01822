"""Parting the fix from the tests where one file holds both."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from envbuilder.language import Halves
from envbuilder.rust.in_image.outline import parse, syntax_tree
from envbuilder.rust.in_image.transplant import ended, graft_of, transplant

_DOCS_BECOME_OUTPUT = re.compile(r"\b(clap|structopt|argh|bpaf|displaydoc|schemars)\b")


def divide(path: str, before: str, after: str) -> Halves | None:
    """`None` for a file with no tests, or whose halves would not give `after` to the byte."""
    if not (path.endswith(".rs") or path.rpartition("/")[2] == "Cargo.toml"):
        return None
    old, new = parse(path, ended(before)), parse(path, ended(after))
    for docs in (True, False):
        graft = graft_of(new, old, docs=docs)
        fixed = transplant(path, after, graft_of(old, new, docs=docs))
        if transplant(path, fixed, graft) == after:
            return Halves(fixed, transplant(path, before, graft), graft)
    return None


def same_program(before: str, after: str) -> bool:
    comments = bool(_DOCS_BECOME_OUTPUT.search(after))
    return list(_tokens(before, comments)) == list(_tokens(after, comments))


def _tokens(text: str, comments: bool) -> Iterator[bytes | None]:
    waiting: list[Node] = [syntax_tree(text.encode(errors="replace"))]
    while waiting:
        node = waiting.pop()
        if node.type.endswith("comment"):
            yield from [(node.text or b"").strip()] if comments else []
        elif node.children and not node.type.endswith("literal"):
            waiting += node.children
        elif node.type != "source_file":
            yield node.text
