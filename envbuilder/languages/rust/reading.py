"""What a Rust file defines, and the strings in it."""

import re
from collections.abc import Iterator
from typing import Literal

from tree_sitter import Node

from bugquarry.git import Tree
from envbuilder.languages.protocols import Definition
from envbuilder.languages.rust.in_image.outline import syntax_tree

_KINDS: dict[str, Literal["function", "type", "value"]] = {
    **dict.fromkeys(("function_item", "function_signature_item"), "function"),
    **dict.fromkeys(("struct_item", "enum_item", "union_item", "trait_item", "type_item"), "type"),
    **dict.fromkeys(("const_item", "static_item", "enum_variant", "field_declaration"), "value"),
    **dict.fromkeys(("mod_item", "macro_definition"), "value"),
}


def nodes_of(text: str) -> Iterator[Node]:
    waiting = [syntax_tree(text.encode(errors="surrogateescape"))]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.named_children)


def above(node: Node) -> Iterator[Node]:
    while node.parent:
        yield (node := node.parent)


def span(node: Node) -> range:
    return range(node.start_point[0], node.end_point[0] + 1)


def text_of(node: Node | None) -> str:
    return " ".join((node.text or b"").decode(errors="replace").split()) if node else ""


def definitions(tree: Tree, path: str, text: str) -> list[Definition]:
    found = []
    for node in nodes_of(text):
        if (kind := _KINDS.get(node.type)) and (name := text_of(node.child_by_field_name("name"))):
            owner = next(filter(None, map(_as_owner, above(node))), "")
            shown = f"{owner}::{name}" if owner else name
            given = node.child_by_field_name("parameters")
            names = (each.child_by_field_name("pattern") for each in getattr(given, "children", ()))
            returns = text_of(node.child_by_field_name("return_type"))
            shown += text_of(given) + (f" -> {returns}" if returns else "")
            parameters = tuple(text_of(each) for each in names if each)
            found.append(Definition(name, owner, kind, shown, span(node), parameters))
    return found


def _as_owner(node: Node) -> str:
    if node.type == "impl_item":
        return re.sub(r"<.*", "", text_of(node.child_by_field_name("type")))
    return text_of(node.child_by_field_name("name")) if _KINDS.get(node.type) == "type" else ""


def literals(text: str) -> list[tuple[range, str]]:
    strings = (node for node in nodes_of(text) if node.type.endswith("string_literal"))
    inside = ((span(node), text_of(node).partition('"')[2].rpartition('"')[0]) for node in strings)
    return [(lines, re.sub(r"\\.|\{[^{}]*\}", " ", words)) for lines, words in inside]
