"""Reading `use` declarations, one imported name at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tree_sitter import Node

from envbuilder.languages.rust.in_image.item import Item
from envbuilder.languages.rust.in_image.syntax import bytes_of, syntax_tree

ItemPath = tuple[str, ...]
"""The segments of a Rust path, such as `("parser", "Token")`."""


class Import(NamedTuple):
    """One name that a `use` declaration imports."""

    path: ItemPath
    name: str
    """What it is called in the importing module: `*` for a glob, `_` for an unnamed trait."""
    attributes: str = ""

    @property
    def text(self) -> str:
        """A `use` declaration for just this name."""
        imported = "::".join(self.path)
        if self.name != self.path[-1]:
            imported += f" as {self.name}"
        return f"{self.attributes}use {imported};\n"


def imports_among(items: Iterable[Item]) -> list[Import]:
    """Return all that the `use` declarations among these items import."""
    imports: list[Import] = []
    for item in items:
        if item.kind != "use_declaration":
            continue
        attributes = "".join(f"{attribute} " for attribute in item.attributes)
        for node in syntax_tree(item.body.encode(errors="replace")).children:
            use_tree = node.child_by_field_name("argument")
            if use_tree:
                imports += _flatten(use_tree, (), attributes)
    return imports


def _flatten(use_tree: Node, prefix: ItemPath, attributes: str) -> Iterator[Import]:
    if use_tree.type == "use_list":
        for child in use_tree.named_children:
            if not child.type.endswith("comment"):
                yield from _flatten(child, prefix, attributes)
    elif use_tree.type == "scoped_use_list":
        prefix += _segments(use_tree.child_by_field_name("path"))
        yield from _flatten(use_tree.named_children[-1], prefix, attributes)
    else:
        yield _single_import(use_tree, prefix, attributes)


def _single_import(node: Node, prefix: ItemPath, attributes: str) -> Import:
    if node.type == "use_as_clause":
        path = prefix + _segments(node.child_by_field_name("path"))
    else:
        path = prefix + _segments(node)
    if prefix and path[-1] == "self":
        path = path[:-1]
    alias = _segments(node.child_by_field_name("alias"))
    name = (alias or path)[-1]
    return Import(path, name, attributes)


def _segments(node: Node | None) -> ItemPath:
    if node is None:
        return ()
    text = bytes_of(node).decode(errors="replace")
    return tuple(segment.strip() for segment in text.split("::"))


def starts_with(path: ItemPath, prefix: ItemPath) -> bool:
    return path[: len(prefix)] == prefix
