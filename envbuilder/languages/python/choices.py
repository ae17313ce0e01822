"""The arbitrary details in Python code: its texts, settings, types of errors, and sorting."""

import ast
import re
from collections.abc import Iterator

from tree_sitter import Node

from envbuilder.languages.python.concrete_tree import callee, is_logging, nodes_of
from envbuilder.languages.variation import SMALLEST_THRESHOLD, Choice, Purpose, Span, source_of

_ANOTHER_ERROR = 'type("AnotherError", (Exception,), {})'
_DOES_NOTHING = "(lambda *_, **__: None)"
_WARN = ("warnings.warn", "warn")
_NAME_OF_A_VALUE = {
    "keyword_argument": "name",
    "default_parameter": "name",
    "typed_default_parameter": "name",
    "assignment": "left",
    "pair": "key",
}
"""For each node that gives a value a name, the field that holds the name."""
_TYPE_NAME = re.compile(r"(\w+\.)*(?P<name>[A-Z]\w+)")


def choices(text: str) -> list[Choice]:
    """Return every choice in a file, whether or not a fix made it."""
    found: list[Choice] = []
    for node in nodes_of(text):
        if node.type == "string_content" and not _is_in_a_docstring(node):
            found.append(Choice("text", source_of(node), Span.of(node), purpose=_purpose(node)))
        elif node.type in ("integer", "float"):
            found += _setting(node)
        elif node.type == "raise_statement" and node.named_children:
            found += _error_type(node.named_children[0])
        elif callee(node) in _WARN:
            found.append(_warning(node))
        elif callee(node) == "sorted" and _is_plainly_sorted_output(node):
            found.append(Choice("order", "sorted", Span.of(node), f"{source_of(node)}[::-1]"))
    return found


def _is_in_a_docstring(content: Node) -> bool:
    holder = content.parent and content.parent.parent
    return holder is not None and holder.type == "expression_statement"


def _purpose(node: Node | None) -> Purpose:
    while node and node.type != "block":
        if node.type == "raise_statement":
            return "error"
        if callee(node) in _WARN:
            return "warning"
        if is_logging(node):
            return "log"
        node = node.parent
    return "other"


def _setting(number: Node) -> Iterator[Choice]:
    """Yield a number that has a name, or that is a threshold."""
    parent = number.parent
    if not parent or not re.fullmatch(r"([1-9][\d_]*|0)(\.\d+)?", source_of(number)):
        return
    value = ast.literal_eval(source_of(number).replace("_", ""))
    choice = Choice("number", str(value), Span.of(number), str(2 * value + 1))
    if parent.type in _NAME_OF_A_VALUE and value not in (0, 1):
        name = source_of(parent.child_by_field_name(_NAME_OF_A_VALUE[parent.type]))
        label = name.strip("\"'").rpartition(".")[2]
        if label and not label[0].isdigit():
            yield choice._replace(label=label)
    elif parent.type == "comparison_operator" and value >= SMALLEST_THRESHOLD:
        left, operator, *_ = parent.children
        if operator.type in ("<", "<=", ">", ">=") and left != number:
            yield choice._replace(kind="limit", label=source_of(left))


def _error_type(raised: Node) -> Iterator[Choice]:
    error = raised.child_by_field_name("function") or raised
    named = _TYPE_NAME.fullmatch(source_of(error))
    if named:
        yield Choice("error", named["name"], Span.of(error), _ANOTHER_ERROR)


def _warning(call: Node) -> Choice:
    category = re.search(r"\b[A-Z]\w*Warning\b", source_of(call))
    value = category[0] if category else "UserWarning"
    return Choice("warning", value, Span.of(call.children[0]), _DOES_NOTHING, purpose="warning")


def _is_plainly_sorted_output(call: Node) -> bool:
    """Return whether a list in its natural order is returned or shown, and not worked with."""
    parent = call.parent
    if not parent or re.search(r"\b(key|reverse) ?=", source_of(call)):
        return False
    is_joined = parent.parent is not None and callee(parent.parent).endswith(".join")
    return is_joined or parent.type in ("return_statement", "interpolation")
