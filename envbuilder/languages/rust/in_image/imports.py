"""Reading `use` declarations, one imported name at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tree_sitter import Node

from envbuilder.languages.rust.in_image.outline import Item, syntax_tree

ItemPath = tuple[str, ...]


class Import(NamedTuple):
    path: ItemPath
    name: str
    """What it is called in the importing module: `*` for a glob, `_` for an unnamed trait."""
    attributes: str = ""

    @property
    def text(self) -> str:
        alias = "" if self.name == self.path[-1] else f" as {self.name}"
        return f"{self.attributes}use {'::'.join(self.path)}{alias};\n"


def imports_among(items: Iterable[Item]) -> list[Import]:
    """Return all that the `use` declarations among these items import."""
    found = []
    for item in items:
        if item.kind != "use_declaration":
            continue
        attributes = "".join(f"{attribute} " for attribute in item.attributes)
        for node in syntax_tree(item.body.encode(errors="replace")).children:
            if argument := node.child_by_field_name("argument"):
                found += [Import(path, name, attributes) for path, name in _leaves(argument, ())]
    return found


def _leaves(node: Node, prefix: ItemPath) -> Iterator[tuple[ItemPath, str]]:
    if node.type == "use_list":
        for child in node.named_children:
            if not child.type.endswith("comment"):
                yield from _leaves(child, prefix)
    elif node.type == "scoped_use_list":
        start = _segments(node.child_by_field_name("path"))
        yield from _leaves(node.named_children[-1], prefix + start)
    else:
        path = prefix + _segments(node.child_by_field_name("path") if _is_alias(node) else node)
        if prefix and path[-1] == "self":
            path = path[:-1]
        names = _segments(node.child_by_field_name("alias")) or path
        yield path, names[-1]


def _is_alias(node: Node) -> bool:
    return node.type == "use_as_clause"


def _segments(node: Node | None) -> ItemPath:
    if node is None:
        return ()
    text = (node.text or b"").decode(errors="replace")
    return tuple(part.strip() for part in text.split("::"))
