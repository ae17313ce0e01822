"""Finding the functions of a Rust file, and adding the attribute that traces one."""

import re
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from tree_sitter import Node

from envbuilder.languages.rust.in_image.syntax import bytes_of, field_text, syntax_tree, text_of

_SCOPES = ("mod_item", "impl_item", "trait_item", "function_item")
_ITEM_LISTS = ("source_file", "declaration_list")
_MAX_MACRO_DEPTH = 5

_WrapMode = Literal["call", "future", "inline", "opaque"]
"""How macro.rs wraps a body: in a closure, in an async block, in a `let`, or not at all."""


class RustFunction(NamedTuple):
    name: str
    """As it is shown, such as `<Parser as Iterator>::next`."""
    aliases: frozenset[str]
    """Every name by which a selector may mean it, without spaces."""
    lines: range
    """Counted from 1."""
    start_byte: int
    macro_arguments: str
    """What macro.rs must know of its signature."""
    const_bytes: range
    """Where its `const` keyword lies, if it has one. A traced function cannot be `const`."""


def functions_in(source: bytes) -> list[RustFunction]:
    """Return a file's functions in order, also those that are passed whole to a macro."""
    functions = _find_functions(source, outer_scopes=(), macro_depth=0)
    return sorted(functions, key=lambda function: function.start_byte)


def instrumented(source: bytes, functions: Mapping[int, RustFunction]) -> bytes:
    """Return a file with these functions traced, each under its number. No line moves."""
    text = bytearray(source)
    for number in sorted(functions, key=lambda number: -functions[number].start_byte):
        function = functions[number]
        del text[function.const_bytes.start : function.const_bytes.stop]
        attribute = f"#[bugquarry_macro::traced({number} {function.macro_arguments})] "
        text[function.start_byte : function.start_byte] = attribute.encode()
    return bytes(text)


def _find_functions(
    source: bytes, outer_scopes: tuple[Node, ...], macro_depth: int
) -> Iterator[RustFunction]:
    pending = [(syntax_tree(source), outer_scopes)]
    while pending:
        node, scopes = pending.pop()
        if node.type == "function_item":
            yield _describe(node, scopes)
        if _is_macro_with_functions(node) and macro_depth < _MAX_MACRO_DEPTH:
            yield from _find_functions(_macro_input(source, node), scopes, macro_depth + 1)
            continue
        if node.type in _SCOPES:
            scopes += (node,)
        pending += [(child, scopes) for child in node.named_children]


def _is_macro_with_functions(node: Node) -> bool:
    """Return whether a node is a macro call that stands among items and may hold a function."""
    if node.type != "macro_invocation" or b"fn " not in bytes_of(node):
        return False
    parent = node.parent
    if parent and parent.type == "expression_statement":
        parent = parent.parent
    return parent is not None and parent.type in _ITEM_LISTS


def _macro_input(source: bytes, call: Node) -> bytes:
    """Return a blank file with a macro's input at its own place, to be parsed as plain items."""
    brackets = call.children[-1]
    start = brackets.start_byte + 1
    return re.sub(rb"[^\n]", b" ", source[:start]) + source[start : brackets.end_byte - 1]


def _describe(function: Node, scopes: tuple[Node, ...]) -> RustFunction:
    names = [field_text(function, "name")]
    aliases = set(names)
    for scope in reversed(scopes):
        names = [f"{prefix}::{name}" for prefix in _scope_names(scope) for name in names]
        aliases.update(names)
    modifiers = _modifiers(function)
    return RustFunction(
        name=names[0],
        aliases=frozenset("".join(alias.split()) for alias in aliases),
        lines=range(function.start_point[0] + 1, function.end_point[0] + 2),
        start_byte=function.start_byte,
        macro_arguments=_macro_arguments(function, is_async="async" in modifiers),
        const_bytes=modifiers.get("const", range(0)),
    )


def _modifiers(function: Node) -> dict[str, range]:
    """Return the bytes of each keyword such as `const` or `async`."""
    for child in function.children:
        if child.type == "function_modifiers":
            return {word.type: range(word.start_byte, word.end_byte) for word in child.children}
    return {}


def _scope_names(scope: Node) -> list[str]:
    """Return the ways to name a module, trait, function or `impl`. The first is the one to show."""
    if scope.type != "impl_item":
        return [field_text(scope, "name")]
    full_type = field_text(scope, "type")
    full_trait = field_text(scope, "trait")
    bare_type = _bare_name(full_type)
    bare_trait = _bare_name(full_trait)
    if not full_trait:
        return [bare_type, full_type]
    qualified = [f"<{full_type} as {full_trait}>", f"<{bare_type} as {bare_trait}>"]
    return [*qualified, full_type, bare_type, bare_trait]


def _bare_name(path: str) -> str:
    """Return a type's or trait's name without its modules and generic arguments."""
    return re.sub(r"<.*", "", path).rpartition("::")[2]


def _macro_arguments(function: Node, is_async: bool) -> str:
    """Return `MODE [VARIABLES] [RETURN TYPE]`."""
    variables: list[str] = []
    parameters = function.child_by_field_name("parameters")
    if parameters:
        for parameter in parameters.named_children:
            variables += _bound_variables(parameter)
    return_type = function.child_by_field_name("return_type")
    annotation = _as_annotation(return_type) if return_type else "()"
    return f"{_wrap_mode(function, is_async)} [{' '.join(variables)}] [{annotation}]"


def _wrap_mode(function: Node, is_async: bool) -> _WrapMode:
    if re.search(r"\bimpl\b.*\b(Async)?Fn", field_text(function, "return_type")):
        return "opaque"  # The closure that it returns takes its own types from the signature.
    if is_async:
        return "future"
    if any("track_caller" in attribute for attribute in _attributes(function)):
        return "inline"  # A closure would hide the caller's location.
    return "call"


def _attributes(node: Node) -> Iterator[str]:
    """Yield the attributes right before a node."""
    sibling = node.prev_named_sibling
    while sibling and re.match(".*comment|attribute_item", sibling.type):
        if sibling.type == "attribute_item":
            yield text_of(sibling)
        sibling = sibling.prev_named_sibling


def _bound_variables(node: Node) -> Iterator[str]:
    """Yield the variables that a parameter binds, unless it depends on a `cfg`."""
    if node.type in ("self", "identifier", "shorthand_field_identifier"):
        yield text_of(node)
        return
    if any("cfg" in attribute for attribute in _attributes(node)):
        return
    for child in node.named_children:
        is_type = child == node.child_by_field_name("type")
        if not is_type and not child.type.startswith(("lifetime", "attribute", "scoped")):
            yield from _bound_variables(child)


def _as_annotation(node: Node) -> str:
    """Return a type on one line, with `_` for what only a signature may say, like `impl Trait`."""
    first_bound = node
    while first_bound.type == "bounded_type":
        first_bound = first_bound.children[0]
    if first_bound.type in ("abstract_type", "never_type"):
        return "_"
    if node.type.endswith("comment"):
        return ""
    has_impl_or_comment = re.search(r"\bimpl\b|/[/*]", text_of(node))
    if has_impl_or_comment and node.children:
        return " ".join(_as_annotation(child) for child in node.children)
    return text_of(node)
