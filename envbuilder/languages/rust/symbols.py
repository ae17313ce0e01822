"""Reading the symbols that a Rust file defines, and its string literals."""

import re
from collections.abc import Iterator
from typing import Literal

from tree_sitter import Node

from bugquarry.git import Tree
from envbuilder.languages.protocols import Definition
from envbuilder.languages.rust.in_image.syntax import ancestors, field_text, syntax_tree, text_of
from envbuilder.languages.variation import nodes_below

_SymbolKind = Literal["function", "type", "value"]
_KINDS: dict[str, _SymbolKind] = {
    "function_item": "function",
    "function_signature_item": "function",
    "struct_item": "type",
    "enum_item": "type",
    "union_item": "type",
    "trait_item": "type",
    "type_item": "type",
    "const_item": "value",
    "static_item": "value",
    "enum_variant": "value",
    "field_declaration": "value",
    "mod_item": "value",
    "macro_definition": "value",
}
_LOGGING = ("trace", "debug", "info", "warn", "error")
_ESCAPE_OR_PLACEHOLDER = re.compile(r"\\.|\{[^{}]*\}")


def nodes_of(text: str) -> Iterator[Node]:
    """Yield the named nodes of Rust source in order, starting with the root."""
    return nodes_below(syntax_tree(text.encode(errors="surrogateescape")))


def is_logging(node: Node) -> bool:
    """Return whether a node is a call of a logging macro."""
    return field_text(node, "macro").rpartition("::")[2] in _LOGGING


def line_range(node: Node) -> range:
    """Return a node's lines, counted from 0."""
    return range(node.start_point[0], node.end_point[0] + 1)


def definitions(tree: Tree, path: str, text: str) -> list[Definition]:
    """Return the functions, types and values that a file defines, at any depth."""
    found = []
    for node in nodes_of(text):
        if node.type in _KINDS and field_text(node, "name"):
            found.append(_definition(node, _KINDS[node.type]))
    return found


def literals(text: str) -> list[tuple[range, str]]:
    """Return each string's lines and text, with a space for each escape and `{placeholder}`."""
    found = []
    for node in nodes_of(text):
        if node.type.endswith("string_literal"):
            content = text_of(node).partition('"')[2].rpartition('"')[0]
            found.append((line_range(node), _ESCAPE_OR_PLACEHOLDER.sub(" ", content)))
    return found


def _definition(node: Node, kind: _SymbolKind) -> Definition:
    name = field_text(node, "name")
    owner = _owning_type(node)
    signature = f"{owner}::{name}" if owner else name
    signature += field_text(node, "parameters")
    return_type = field_text(node, "return_type")
    if return_type:
        signature += f" -> {return_type}"
    return Definition(name, owner, kind, signature, line_range(node), _parameter_names(node))


def _parameter_names(function: Node) -> tuple[str, ...]:
    parameters = function.child_by_field_name("parameters")
    if not parameters:
        return ()
    patterns = [parameter.child_by_field_name("pattern") for parameter in parameters.children]
    return tuple(text_of(pattern) for pattern in patterns if pattern)


def _owning_type(node: Node) -> str:
    """Return the name of the nearest type or `impl` around a node, or an empty string."""
    for ancestor in ancestors(node):
        name = ""
        if ancestor.type == "impl_item":
            name = re.sub(r"<.*", "", field_text(ancestor, "type"))
        elif _KINDS.get(ancestor.type) == "type":
            name = field_text(ancestor, "name")
        if name:
            return name
    return ""
