"""The functions of a Rust file, and the attribute that traces one."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tree_sitter import Node

from envbuilder.languages.rust.in_image.outline import syntax_tree

_OWNERS = ("mod_item", "impl_item", "trait_item", "function_item")
_ITEM_LISTS = ("source_file", "declaration_list")
_MAX_MACRO_DEPTH = 5


class Function(NamedTuple):
    name: str
    """As it is shown, such as `<Parser as Iterator>::next`."""
    aliases: frozenset[str]
    """All that it may be called by."""
    lines: range
    start: int
    order: str
    """What the macro must know of its signature."""
    const: range
    """The bytes of its `const`, which a traced function cannot be."""


def functions_in(source: bytes) -> list[Function]:
    return sorted(_found(source, 0), key=lambda function: function.start)


def instrumented(source: bytes, functions: Mapping[int, Function]) -> bytes:
    """Every line keeps its number."""
    text = bytearray(source)
    for number, it in sorted(functions.items(), key=lambda each: -each[1].start):
        del text[it.const.start : it.const.stop]
        text[it.start : it.start] = f"#[bugquarry_macro::traced({number} {it.order})] ".encode()
    return bytes(text)


def _found(source: bytes, depth: int, outer: tuple[Node, ...] = ()) -> Iterator[Function]:
    waiting = [(syntax_tree(source), outer)]
    while waiting:
        node, owners = waiting.pop()
        if node.type == "function_item":
            yield _described(node, owners)
        if node.type == "macro_invocation" and _is_item(node) and depth < _MAX_MACRO_DEPTH:
            yield from _found(_alone(source, node.children[-1]), depth + 1, owners)
        else:
            owners += (node,) * (node.type in _OWNERS)
            waiting += ((child, owners) for child in node.named_children)


def _is_item(node: Node) -> bool:
    above = node.parent
    if above and above.type == "expression_statement":
        above = above.parent
    return bool(above and above.type in _ITEM_LISTS and b"fn " in (node.text or b""))


def _alone(source: bytes, brackets: Node) -> bytes:
    """A macro's input at its own place in a blank file, as many take plain items."""
    start = brackets.start_byte + 1
    return re.sub(rb"[^\n]", b" ", source[:start]) + source[start : brackets.end_byte - 1]


def _described(node: Node, owners: tuple[Node, ...]) -> Function:
    paths = [[_field(node, "name")]]
    for owner in reversed(owners):
        paths.append([f"{word}::{path}" for word in _names(owner) for path in paths[-1]])
    modifiers = next((c.children for c in node.children if c.type == "function_modifiers"), [])
    words = {each.type: range(each.start_byte, each.end_byte) for each in modifiers}
    returns = node.child_by_field_name("return_type")
    given = node.child_by_field_name("parameters")
    names = [name for each in (given.named_children if given else []) for name in _bound(each)]
    mode = _mode(node, returns, "async" in words)
    return Function(
        name=paths[-1][0],
        aliases=frozenset("".join(path.split()) for level in paths for path in level),
        lines=range(node.start_point[0] + 1, node.end_point[0] + 2),
        start=node.start_byte,
        order=f"{mode} [{' '.join(names)}] [{_nameable(returns) if returns else '()'}]",
        const=words.get("const", range(0)),
    )


def _names(owner: Node) -> list[str]:
    """The first is the one to show."""
    if owner.type != "impl_item":
        return [_field(owner, "name")]
    kind, trait = _field(owner, "type"), _field(owner, "trait")
    bare, bare_trait = (re.sub(r"<.*", "", each).rpartition("::")[2] for each in (kind, trait))
    if not trait:
        return [bare, kind]
    return [f"<{kind} as {trait}>", f"<{bare} as {bare_trait}>", kind, bare, bare_trait]


def _mode(node: Node, returns: Node | None, is_async: bool) -> str:
    if returns and re.search(r"\bimpl\b.*\b(Async)?Fn", _text(returns)):
        return "opaque"  # The closure that it returns takes its own types from the signature.
    if is_async:
        return "future"
    return "inline" if any("track_caller" in each for each in _attributes(node)) else "call"


def _attributes(node: Node) -> Iterator[str]:
    while (before := node.prev_named_sibling) and re.match(".*comment|attribute_item", before.type):
        if (node := before).type == "attribute_item":
            yield _text(node)


def _bound(node: Node) -> Iterator[str]:
    """The variables that a parameter binds."""
    if node.type in ("self", "identifier", "shorthand_field_identifier"):
        yield _text(node)
    elif not any("cfg" in each for each in _attributes(node)):
        for child in node.named_children:
            if child != node.child_by_field_name("type") and not re.match(
                "lifetime|attribute|scoped", child.type
            ):
                yield from _bound(child)


def _nameable(node: Node) -> str:
    """A type on one line, with `_` for what only a signature may say."""
    opening = node
    while opening.type == "bounded_type":
        opening = opening.children[0]
    if opening.type in ("abstract_type", "never_type"):
        return "_"
    if node.type.endswith("comment"):
        return ""
    if not re.search(r"\bimpl\b|/[/*]", _text(node)) or not node.children:
        return _text(node)
    return " ".join(map(_nameable, node.children))


def _field(node: Node, name: str) -> str:
    return _text(found) if (found := node.child_by_field_name(name)) else ""


def _text(node: Node) -> str:
    return " ".join((node.text or b"").decode(errors="replace").split())
