"""The arbitrary details in Rust code: its texts, settings, kinds of errors, and sorting."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from envbuilder.languages.rust.in_image.syntax import ancestors, field_text, text_of
from envbuilder.languages.rust.symbols import is_logging, nodes_of
from envbuilder.languages.variation import SMALLEST_THRESHOLD, Choice, Purpose, Span, source_of

_NUMBER = re.compile(r"(?P<digits>\d[\d_]*(\.\d+)?)(?P<suffix>([iuf]\d+|[iu]size)?)")
_NAME_OF_A_VALUE = {
    "const_item": "name",
    "static_item": "name",
    "field_initializer": "field",
    "let_declaration": "pattern",
}
"""For each node that gives a value a name, the field that holds the name."""
_UNIT_ERROR = re.compile(r"(?P<type>(\w+::)*)(?P<name>[A-Z]\w*)")
_PLAIN_SORT = re.compile(r"(?P<list>[\w.]+)\.sort(_unstable)?\(\);")
_WORDS_OUTSIDE_PLACEHOLDERS = re.compile(rb"\{[^{}]*\}|(?P<words>[^{}]+)")


def choices(text: str) -> list[Choice]:
    """Return every choice in a file, whether or not a fix made it."""
    found: list[Choice] = []
    errors = []
    for node in nodes_of(text):
        if node.type == "string_content":
            found += _texts(node)
        elif node.type in ("integer_literal", "float_literal"):
            found += _setting(node)
        elif node.type == "call_expression" and field_text(node, "function") == "Err":
            errors += node.named_children[-1].named_children
        elif node.type == "expression_statement":
            found += _sorting(node)
    return [*found, *_kinds_of_error(errors)]


def _texts(content: Node) -> Iterator[Choice]:
    """Yield the pieces of a string between its placeholders, whose names must stay."""
    whole = Span.of(content)
    for piece in _WORDS_OUTSIDE_PLACEHOLDERS.finditer(content.text or b""):
        if piece["words"]:
            span = Span(whole.start + piece.start(), whole.start + piece.end(), whole.lines)
            value = piece["words"].decode(errors="surrogateescape")
            yield Choice("text", value, span, purpose=_purpose(content))


def _purpose(content: Node) -> Purpose:
    for node in ancestors(content):
        if is_logging(node):
            return "log"
        called = field_text(node, "macro") or field_text(node, "function")
        if called in ("Err", "panic", "bail", "anyhow", "assert", "ensure"):
            return "error"
    return "other"


def _setting(number: Node) -> Iterator[Choice]:
    """Yield a number that has a name, or that is a threshold."""
    parent = number.parent
    written = _NUMBER.fullmatch(source_of(number))
    if not parent or not written:
        return
    digits = written["digits"].replace("_", "")
    value = float(digits) if "." in digits else int(digits)
    choice = Choice("number", str(value), Span.of(number), f"{2 * value + 1}{written['suffix']}")
    if parent.type in _NAME_OF_A_VALUE and value not in (0, 1):
        yield choice._replace(label=field_text(parent, _NAME_OF_A_VALUE[parent.type]))
    elif field_text(parent, "operator") in ("<", "<=", ">", ">=") and value >= SMALLEST_THRESHOLD:
        yield choice._replace(kind="limit", label=field_text(parent, "left"))


def _kinds_of_error(errors: list[Node]) -> Iterator[Choice]:
    """Yield each error without data. Its alternative is another of its type in the same file."""
    named = [(node, _UNIT_ERROR.fullmatch(text_of(node))) for node in errors]
    units = [(node, match) for node, match in named if match]
    for node, error in units:
        others = [o[0] for _, o in units if o["type"] == error["type"] and o[0] != error[0]]
        if others:
            yield Choice("error", error["name"], Span.of(node), others[0])


def _sorting(statement: Node) -> Iterator[Choice]:
    """Yield the sorting of a list that is next returned or joined, and not worked with."""
    sort = _PLAIN_SORT.fullmatch(source_of(statement))
    if not sort:
        return
    name = re.escape(sort["list"])
    output = rf"^(return )?((Ok|Some)\()?{name}\)?;?$|\b{name}\.join\("
    if re.search(output, text_of(statement.next_named_sibling)):
        yield Choice("order", "sorted", Span.of(statement), f"{sort[0]} {sort['list']}.reverse();")
