"""Parsing Rust with tree-sitter. The tracer ships this file alone, so it imports no sibling."""

from collections.abc import Iterator

import tree_sitter_rust
from tree_sitter import Language, Node, Parser

_GRAMMAR = Language(tree_sitter_rust.language())


def syntax_tree(source: bytes) -> Node:
    """Parse Rust source and return the root node."""
    return Parser(_GRAMMAR).parse(source).root_node


def ancestors(node: Node) -> Iterator[Node]:
    """Yield the nodes that enclose a node, innermost first."""
    parent = node.parent
    while parent:
        yield parent
        parent = parent.parent


def bytes_of(node: Node) -> bytes:
    return node.text or b""


def text_of(node: Node | None) -> str:
    """Return a node's text on one line, or an empty string if there is no node."""
    if node is None:
        return ""
    return " ".join(bytes_of(node).decode(errors="replace").split())


def field_text(node: Node, field: str) -> str:
    """Return the text of a named child on one line, or an empty string if it is absent."""
    return text_of(node.child_by_field_name(field))
