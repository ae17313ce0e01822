"""The assertions with which Rust tests compare a result with exact strings."""

from itertools import pairwise

from tree_sitter import Node

from envbuilder.languages.rust.in_image.syntax import ancestors, field_text, text_of
from envbuilder.languages.rust.symbols import line_range, literals, nodes_of
from envbuilder.languages.variation import Expectation, nodes_below


def expectations(text: str) -> list[Expectation]:
    """Return those that a file makes with `assert_eq!`."""
    found = []
    for node in nodes_of(text):
        if field_text(node, "macro") != "assert_eq":
            continue
        tokens = node.named_children[-1]
        arguments = _arguments(tokens)
        if len(arguments) < 2:
            continue
        subject, expected = arguments[:2]
        if subject.startswith('"'):
            subject, expected = expected, subject
        strings = [string for _, string in literals(f"const _: () = {expected};")]
        if strings:
            stands_alone = _local_names(node).isdisjoint(_identifiers(tokens))
            lines = line_range(node)
            found.append(Expectation(lines, subject, "equals", expected, strings, stands_alone))
    return found


def _arguments(tokens: Node) -> list[str]:
    """Return the code between a macro's commas."""
    source = tokens.text or b""
    inner = tokens.children[1:-1]
    commas = [token.start_byte - tokens.start_byte for token in inner if token.type == ","]
    edges = [0, *commas, len(source) - 1]
    pieces = [source[start + 1 : end] for start, end in pairwise(edges)]
    return [piece.decode(errors="replace").strip() for piece in pieces]


def _local_names(assertion: Node) -> set[str]:
    """Return the variables of the function around an assertion."""
    function = next((node for node in ancestors(assertion) if node.type == "function_item"), None)
    if not function:
        return set()
    patterns = [node.child_by_field_name("pattern") for node in nodes_below(function)]
    return {name for pattern in patterns if pattern for name in _identifiers(pattern)}


def _identifiers(root: Node) -> set[str]:
    return {text_of(node) for node in nodes_below(root) if node.type == "identifier"}
