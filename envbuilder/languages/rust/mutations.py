"""Small changes to Rust code, each of which leaves out some of what it does."""

from collections.abc import Iterator

from tree_sitter import Node

from envbuilder.languages.rust.in_image.syntax import field_text
from envbuilder.languages.rust.splitting import same_program
from envbuilder.languages.rust.symbols import is_logging, nodes_of
from envbuilder.languages.variation import Mutation, Span, replaced, source_of, without_each

_EFFECTS = ("call_expression", "try_expression", "assignment_expression", "await_expression")
_ARITHMETIC = ("+", "-", "*", "/", "%", "+=", "-=")


def mutations(text: str) -> list[Mutation]:
    """Return a file's mutations. None touches a macro's arguments, which are only tokens."""
    return [mutation for node in nodes_of(text) for mutation in _mutations_of(node)]


def same_behaviour(before: str, after: str) -> bool:
    """Return whether two texts differ only in comments and in statements that log."""
    return same_program(_without_logging(before), _without_logging(after), docs=False)


def _without_logging(text: str) -> str:
    statements = [node for node in nodes_of(text) if node.type == "expression_statement"]
    logging = [node for node in statements if is_logging(node.children[0])]
    return replaced(text, [(Span.of(node), "") for node in logging])


def _mutations_of(node: Node) -> Iterator[Mutation]:
    parts = [child for child in node.named_children if not child.is_extra]
    parent = node.parent
    operator = field_text(node, "operator")
    if node.type == "if_expression":
        yield from _forced(parts[0], "false", "true")
    elif node.type == "while_expression":
        yield from _forced(parts[-2], "false")
    elif operator in ("&&", "||"):
        for operand in parts:
            yield from _forced(operand, str(operator == "&&").lower())
    elif node.type == "expression_statement" and _has_an_effect(parts[0]):
        yield Mutation.of(node, "")
    elif node.type == "or_pattern" or (node.type == "array_expression" and _is_argument(node)):
        yield from without_each(parts)
    elif node.type == "boolean_literal" and parent and parent.type != "token_tree":
        yield Mutation.of(node, f"!{source_of(node)}")
    elif node.type == "integer_literal" and parent and _is_arithmetic(parent):
        yield Mutation.of(node, f"({source_of(node)} + 1)")


def _forced(condition: Node, *values: str) -> Iterator[Mutation]:
    """Yield the condition with its value forced. It still runs, so no variable goes unused."""
    if condition.type in ("let_condition", "let_chain") or "cfg!" in source_of(condition):
        return
    for value in values:
        yield Mutation.of(condition, f"({{ let _ = {source_of(condition)}; {value} }})")


def _has_an_effect(expression: Node) -> bool:
    """Return whether the code around a statement can compile without it."""
    if expression.type == "if_expression" and not expression.child_by_field_name("alternative"):
        return expression.named_children[0].type == "let_condition"
    return expression.type in (*_EFFECTS, "compound_assignment_expr")


def _is_argument(node: Node) -> bool:
    return node.parent is not None and node.parent.type == "arguments"


def _is_arithmetic(node: Node) -> bool:
    return field_text(node, "operator") in _ARITHMETIC
