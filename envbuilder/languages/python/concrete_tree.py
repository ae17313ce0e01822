"""Reading Python with tree-sitter, whose nodes know their exact place in the text."""

import re
from collections.abc import Iterator

import tree_sitter_python
from tree_sitter import Language, Node, Parser

from envbuilder.languages.variation import nodes_below, source_of

_GRAMMAR = Language(tree_sitter_python.language())
LOGGER_METHOD = re.compile(r"(?i).*log\w*\.(debug|info|warning|warn|error|exception|critical|log)")


def syntax_tree(source: bytes) -> Node:
    """Parse Python source and return the root node."""
    return Parser(_GRAMMAR).parse(source).root_node


def nodes_of(text: str) -> Iterator[Node]:
    """Yield the named nodes of Python source in order, starting with the root."""
    return nodes_below(syntax_tree(text.encode(errors="surrogateescape")))


def callee(node: Node) -> str:
    """Return the code of what a call calls, or an empty string for any other node."""
    if node.type != "call":
        return ""
    return source_of(node.child_by_field_name("function"))


def is_logging(node: Node) -> bool:
    """Return whether a node is a call of a logger."""
    return bool(LOGGER_METHOD.fullmatch(callee(node)))
