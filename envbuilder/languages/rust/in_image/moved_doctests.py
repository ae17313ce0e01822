"""Running a graded doctest whose item a patch has moved, renamed or documented differently.

A doctest sees only the crate's public interface, so it can run from anywhere in the crate. We copy
its doc comment from the task's version of the file onto an empty module, called its carrier.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from envbuilder.languages.rust.in_image.doc_examples import possible_doctests_in
from envbuilder.languages.rust.in_image.doctests import (
    Doctest,
    doctest_name,
    items_around,
    with_unique_names,
)
from envbuilder.languages.rust.in_image.item import ItemChain, attributes_of
from envbuilder.languages.rust.in_image.outline import parse
from envbuilder.languages.rust.in_image.syntax import bytes_of, syntax_tree

_DOC = re.compile(r"(?s)///(?!/)|/[/*]!|/\*\*[^*/]|#!?\[.*\bdoc\s*=")
_CFG_ATTRIBUTE = re.compile(r"#!?\[\s*cfg\s*\(")
_ATTRIBUTE_WITH_MACRO = re.compile(r"(?s)#.*(\w!\s*\(|\$)")
_INNER_MARKS = ("//!", "/*!", "#![")
_PREAMBLE = ("line_comment", "block_comment", "attribute_item", "inner_attribute_item")


class DocComment(NamedTuple):
    """The documentation of one item, field or variant."""

    parts: list[str]
    """Its comments and `doc` attributes."""
    cfg_attributes: list[str]
    """Those of its item, and of the items around it."""

    @property
    def examples(self) -> list[str]:
        """All that decides which doctests it has. Prose is left out."""
        attributes = [part for part in self.parts if part.startswith("#")]
        return possible_doctests_in("\n".join(self.parts)) + attributes

    def on_empty_module(self, name: str) -> str:
        """Return the source of an empty module that has this documentation."""
        # An attribute that calls a macro means nothing away from its own place.
        parts = [part for part in self.parts if not _ATTRIBUTE_WITH_MACRO.match(part)]
        outer = [part for part in parts if not part.startswith(_INNER_MARKS)]
        inner = [part for part in parts if part.startswith(_INNER_MARKS)]
        return "\n".join(["", *self.cfg_attributes, *outer, f"mod {name} {{", *inner, "}", ""])


def doc_comments(file: str, text: str) -> dict[str, list[DocComment]]:
    """Return a file's doc comments that hold code, under the names that their doctests get."""
    outline = parse(file, text)
    comments: dict[str, list[DocComment]] = {}
    for nodes in _doc_groups(syntax_tree(text.encode(errors="surrogateescape"))):
        comment = DocComment([_text(node) for node in nodes], [])
        if comment.examples:
            chain = items_around(outline, nodes[0].start_point[0] + 1)
            comment.cfg_attributes.extend(_outer_cfg_attributes(chain))
            comments.setdefault(doctest_name(file, chain), []).append(comment)
    return comments


def same_examples(one: list[DocComment], other: list[DocComment]) -> bool:
    return [comment.examples for comment in one] == [comment.examples for comment in other]


class Carriers:
    """Empty modules for the crate's root, one for each of these doc comments."""

    def __init__(self, comments: dict[str, list[DocComment]]) -> None:
        self._comments = [(name, comment) for name in comments for comment in comments[name]]

    @property
    def text(self) -> str:
        """The modules' source."""
        modules = []
        for number, (_, comment) in enumerate(self._comments):
            modules.append(comment.on_empty_module(_carrier_name(number)))
        return "".join(modules)

    def doctests(self, listed: list[Doctest]) -> dict[str, Doctest]:
        """Return the carriers' doctests among those listed, under their original names."""
        by_line = sorted(listed, key=lambda doctest: doctest.line)
        named = []
        for number, (name, _) in enumerate(self._comments):
            for doctest in by_line:
                if _carrier_name(number) in doctest.rustdoc_name:
                    named.append((name, doctest))
        return with_unique_names(named)


def _carrier_name(number: int) -> str:
    return f"bugquarry_doctest_{number}_carrier"


def _outer_cfg_attributes(chain: ItemChain) -> Iterator[str]:
    for attribute in attributes_of(chain):
        if _CFG_ATTRIBUTE.match(attribute):
            yield attribute.replace("#!", "#", 1)


def _doc_groups(root: Node) -> list[list[Node]]:
    """Return the comments and attributes that document each item, field or variant, in order."""
    groups: list[list[Node]] = []
    pending = [root]
    while pending:
        children = pending.pop().children
        groups += _doc_groups_among(children)
        pending += [child for child in children if child.type not in _PREAMBLE]
    return sorted(groups, key=lambda group: group[0].start_byte)


def _doc_groups_among(siblings: list[Node]) -> Iterator[list[Node]]:
    """A group ends at its item, or where inner docs meet outer ones."""
    group: list[Node] = []
    for node in siblings:
        if node.type not in _PREAMBLE:
            if group:
                yield group
            group = []
        elif _DOC.match(_text(node)):
            if group and _is_inner(node) != _is_inner(group[0]):
                yield group
                group = []
            group.append(node)
    if group:
        yield group


def _is_inner(node: Node) -> bool:
    return _text(node).startswith(_INNER_MARKS)


def _text(node: Node) -> str:
    return bytes_of(node).decode(errors="surrogateescape").rstrip()
