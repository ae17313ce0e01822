"""Running a graded doctest whose item a patch has moved, renamed or documented differently.

A doctest sees only the crate's public interface, so it can run from anywhere in the crate. Its
doc comment is copied from the task's version of the file onto an empty module, its carrier.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from envbuilder.languages.rust.in_image.doctests import Doctest, doctest_name, enclosing, numbered
from envbuilder.languages.rust.in_image.outline import parse, syntax_tree
from envbuilder.languages.rust.in_image.transplant import code_blocks

_DOC = re.compile(r"(?s)///(?!/)|/[/*]!|/\*\*[^*/]|#!?\[.*\bdoc\s*=")
_INNER = ("//!", "/*!", "#![")
_PREAMBLE = ("line_comment", "block_comment", "attribute_item", "inner_attribute_item")


class DocComment(NamedTuple):
    parts: list[str]
    """Its comments and `doc` attributes."""
    conditions: list[str]
    """The `cfg` attributes of its item, and of those around it."""

    @property
    def examples(self) -> list[str]:
        """All that decides which doctests it has. Prose is left out."""
        attributes = [part for part in self.parts if part.startswith("#")]
        return code_blocks("\n".join(self.parts)) + attributes

    def on_carrier(self, name: str) -> str:
        # An attribute that calls a macro means nothing away from its own place.
        parts = [part for part in self.parts if not re.match(r"(?s)#.*(\w!\s*\(|\$)", part)]
        outer = [part for part in parts if not part.startswith(_INNER)]
        inner = [part for part in parts if part.startswith(_INNER)]
        return "\n".join(["", *self.conditions, *outer, f"mod {name} {{", *inner, "}", ""])


def doc_comments(file: str, text: str) -> dict[str, list[DocComment]]:
    """Return a file's doc comments that hold code, under the names that their doctests get."""
    outline = parse(file, text)
    found: dict[str, list[DocComment]] = {}
    for nodes in _runs_of_docs(syntax_tree(text.encode(errors="surrogateescape"))):
        comment = DocComment([_text(node) for node in nodes], [])
        if comment.examples:
            chain = enclosing(outline, nodes[0].start_point[0] + 1)
            for item in chain:
                conditions = (a for a in item.attributes if re.match(r"#!?\[\s*cfg\s*\(", a))
                comment.conditions.extend(a.replace("#!", "#", 1) for a in conditions)
            found.setdefault(doctest_name(file, chain), []).append(comment)
    return found


def same_examples(one: list[DocComment], other: list[DocComment]) -> bool:
    return [each.examples for each in one] == [each.examples for each in other]


class Carriers:
    """Empty modules for the crate's root, which carry these doc comments."""

    def __init__(self, comments: dict[str, list[DocComment]]) -> None:
        self._modules = [(name, comment) for name in comments for comment in comments[name]]

    @property
    def text(self) -> str:
        modules = enumerate(self._modules)
        return "".join(comment.on_carrier(_carrier(number)) for number, (_, comment) in modules)

    def doctests(self, listed: list[Doctest]) -> dict[str, Doctest]:
        """Return the carriers' doctests among those listed, under the names that they stand for."""
        return numbered(
            (name, doctest)
            for number, (name, _) in enumerate(self._modules)
            for doctest in sorted(listed, key=lambda each: each.line)
            if _carrier(number) in doctest.listed
        )


def _carrier(number: int) -> str:
    return f"bugquarry_doctest_{number}_carrier"


def _runs_of_docs(root: Node) -> list[list[Node]]:
    """Return the comments and attributes that document each item, field or variant, in order."""
    runs: list[list[Node]] = []
    waiting = [root]
    while waiting:
        children = waiting.pop().children
        runs += _runs_among(children)
        waiting += [child for child in children if child.type not in _PREAMBLE]
    return sorted(runs, key=lambda run: run[0].start_byte)


def _runs_among(siblings: list[Node]) -> Iterator[list[Node]]:
    run: list[Node] = []
    for node in siblings:
        is_preamble = node.type in _PREAMBLE
        is_doc = is_preamble and bool(_DOC.match(_text(node)))
        if run and (not is_preamble or (is_doc and _is_inner(node) != _is_inner(run[0]))):
            yield run
            run = []
        if is_doc:
            run.append(node)
    if run:
        yield run


def _is_inner(node: Node) -> bool:
    return _text(node).startswith(_INNER)


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="surrogateescape").rstrip()
