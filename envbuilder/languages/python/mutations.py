"""Small changes to Python code, each of which leaves out some of what it does."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache

from tree_sitter import Node

from envbuilder.languages.python.concrete_tree import LOGGER_METHOD, callee, is_logging, syntax_tree
from envbuilder.languages.python.outline import FUNCTIONS, is_docstring, unparse
from envbuilder.languages.python.parsing import parse
from envbuilder.languages.variation import Mutation, Span, source_of, without_each

BROKEN_CODE = re.compile(
    r"(?m)^E +((Name|UnboundLocal|Syntax|Indentation)Error"
    r"|TypeError: .*(unexpected keyword argument|required .*argument|positional arguments? but))"
)
"""How a test fails where a compiler would have refused the code."""
_ABOUT_THE_MACHINE = re.compile(r"TYPE_CHECKING|__name__ ==|sys\.(version|platform)|os\.name")
_WITHOUT_BEHAVIOUR = ("type", "assert_statement", "comment", "string")
_ARITHMETIC = ("binary_operator", "augmented_assignment", "slice", "subscript")
_CONSTANTS = ("none", "true", "false")
_SEQUENCES = ("tuple", "list", "set")


def mutations(text: str) -> list[Mutation]:
    """Return a file's mutations. None touches logging, type hints, asserts or a message."""
    found: list[Mutation] = []
    pending = [syntax_tree(text.encode(errors="surrogateescape"))]
    while pending:
        node = pending.pop()
        if node.type in _WITHOUT_BEHAVIOUR or is_logging(node):
            continue
        found += _mutations_of(node)
        if node.type != "raise_statement" and callee(node) != "warnings.warn":
            pending += reversed(node.named_children)
    return found


def same_behaviour(before: str, after: str) -> bool:
    """Return whether two texts differ only in docstrings, logging and the types in signatures."""
    old = _behaviour_of(before)
    return old is not None and old == _behaviour_of(after)


@lru_cache(maxsize=4)  # A file is compared with one variant after another.
def _behaviour_of(source: str) -> str | None:
    module = parse(source)
    if not module:
        return None
    for node in ast.walk(module):
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, FUNCTIONS):
            node.returns = None
        for block in ("body", "orelse", "finalbody"):
            statements = getattr(node, block, None)
            if isinstance(statements, list):
                statements[:] = [each for each in statements if not _is_incidental(each)]
    return ast.dump(module)


def _is_incidental(statement: ast.AST) -> bool:
    match statement:
        case ast.Expr(ast.Call(called)):
            return bool(LOGGER_METHOD.fullmatch(unparse(called)))
    return isinstance(statement, ast.Pass) or is_docstring(statement)


def _mutations_of(node: Node) -> Iterator[Mutation]:
    parts = [child for child in node.named_children if not child.is_extra]
    parent_type = node.parent.type if node.parent else ""
    if node.type in ("if_statement", "elif_clause"):
        yield from _forced(parts[0], "False", "True")
    elif node.type == "conditional_expression":
        yield from _forced(parts[1], "False", "True")
    elif node.type == "if_clause":
        yield from _forced(parts[0], "True")
    elif node.type == "boolean_operator":
        is_and = source_of(node.child_by_field_name("operator")) == "and"
        for operand in parts:
            yield from _forced(operand, str(is_and))
    elif node.type == "expression_statement" and _has_an_effect(parts[0]):
        yield Mutation.of(node, "pass")
    elif node.type == "except_clause" and source_of(parts[-1]) != "raise":
        yield Mutation.of(parts[-1], "raise")
    elif node.type == "return_statement" and parts and parts[0].type not in _CONSTANTS:
        yield Mutation.of(parts[0], "None")._replace(is_crude=True)
    elif node.type == "keyword_argument":
        yield _without_argument(node)
    elif node.type in ("true", "false") and parent_type == "return_statement":
        yield Mutation.of(node, str(node.type == "false"))
    elif node.type == "integer" and parent_type in _ARITHMETIC:
        yield Mutation.of(node, f"({source_of(node)} + 1)")
    elif node.type in _SEQUENCES and _lists_alternatives(node):
        yield from without_each(parts)


def _forced(condition: Node, *values: str) -> Iterator[Mutation]:
    if not _ABOUT_THE_MACHINE.search(source_of(condition)):
        for value in values:
            yield Mutation.of(condition, value)


def _has_an_effect(expression: Node) -> bool:
    """Return whether code runs without a statement. One that binds a name is needed later."""
    if expression.type == "assignment":
        target = expression.named_children[0]
        return target.type in ("attribute", "subscript")
    has_effect = expression.type in ("call", "await", "augmented_assignment", "yield")
    return has_effect and not is_logging(expression)


def _without_argument(argument: Node) -> Mutation:
    span = Span.of(argument)
    following = argument.next_sibling
    if following and following.type == ",":
        span = span._replace(end=following.end_byte)
    return Mutation(span, source_of(argument), "")


def _lists_alternatives(sequence: Node) -> bool:
    """Return whether this is a table, what follows `in` or `except`, or the like."""
    if sequence.parent and sequence.parent.type == "assignment":
        return sequence.type != "tuple" and not source_of(sequence.parent).startswith("__all__")
    before = sequence.prev_sibling
    if before and before.type in ("in", "not in", "except"):
        return True
    call = sequence.parent and sequence.parent.parent
    return call is not None and callee(call).endswith(("isinstance", "startswith", "endswith"))
