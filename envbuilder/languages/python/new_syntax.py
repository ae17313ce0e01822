"""Parsing Python that is newer than the interpreter that Bugquarry runs on.

tree-sitter finds the syntax that Python 3.12 to 3.14 added. Each such piece is replaced by an older
form on the same lines, so that `ast` can parse the file. The tree is for reading, and cannot run.
"""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from envbuilder.languages.python.concrete_tree import syntax_tree

_PLACEHOLDER = "_bugquarry_field_"
_TEMPLATE_MARK = b' f"{_bugquarry_template}"'

_AFTER_THE_EXPRESSION = ("=", "type_conversion", "format_specifier", "}")
"""The parts of an f-string's field that may follow its expression."""


class _Replacement(NamedTuple):
    """New text for a range of the source's bytes."""

    start: int
    end: int
    text: bytes


def parse(source: str) -> ast.Module:
    """Return the source's tree, or raise `SyntaxError`.

    Type parameters become a decorator, and a `type` statement an annotated assignment.
    """
    data = source.encode(errors="replace")
    root = syntax_tree(data)
    rewriter = _Rewriter()
    pieces = []
    position = 0
    for start, end, text in sorted(rewriter.replacements(root)):
        pieces += [data[position:start], text]
        position = end
    pieces.append(data[position:])
    module = ast.parse(b"".join(pieces).decode())
    rewriter.visit(module)
    return module


class _Rewriter(ast.NodeTransformer):
    """Takes the new syntax out of a text, and then puts its meaning back into the parsed tree."""

    def __init__(self) -> None:
        self._type_parameters: dict[int, str] = {}
        """The type parameters that were taken out, by the line of their definition."""
        self._fields: dict[str, tuple[int, str]] = {}
        """The row and the code of each f-string expression that was taken out, by placeholder."""

    def replacements(self, root: Node) -> Iterator[_Replacement]:
        """Yield the replacements that turn the new syntax under a node into older syntax."""
        pending = [root]
        while pending:
            node = pending.pop()
            if node.type == "string":
                yield from self._string(node)
                continue
            children = node.children
            parameters = node.child_by_field_name("type_parameters")
            if parameters:
                self._type_parameters[node.start_point.row + 1] = _without_layout(parameters)
                continuations = _continuations(parameters)
                yield _Replacement(parameters.start_byte, parameters.end_byte, continuations)
                children = [child for child in children if child != parameters]
            elif node.type == "type_alias_statement":
                yield from _alias(node)
                children = node.children_by_field_name("right")
            elif node.type == "except_clause":
                yield from _parenthesised(node.children_by_field_name("value"))
            pending += children

    def _string(self, string: Node) -> Iterator[_Replacement]:
        """Take the expressions out of an f-string or a template string."""
        opening = string.children[0]
        ending = b""
        if b"t" in _text(opening).lower():
            as_f_string = _text(opening).lower().replace(b"t", b"f")
            yield _Replacement(opening.start_byte, opening.end_byte, as_f_string)
            ending = _TEMPLATE_MARK
        for field in _fields_of(string):
            expression = field.child_by_field_name("expression")
            if not expression:
                continue
            followers = (part for part in field.children if part.type in _AFTER_THE_EXPRESSION)
            end = next(followers, expression).start_byte
            text = _text(field)[1 : end - field.start_byte]
            name = f"{_PLACEHOLDER}{len(self._fields)}"
            self._fields[name] = (field.start_point.row, text.decode())
            yield _Replacement(field.start_byte + 1, end, name.encode())
            ending += b' \\\n""' * text.count(b"\n")
        yield _Replacement(string.end_byte, string.end_byte, ending)

    def visit(self, node: ast.AST) -> ast.AST:
        """Return the node with its f-string expressions and its type parameters put back."""
        if isinstance(node, ast.Name) and node.id in self._fields:
            row, text = self._fields[node.id]
            match parse(f"({text})").body:
                case [ast.Expr(expression)]:
                    return ast.increment_lineno(expression, row)
        self.generic_visit(node)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            parameters = self._type_parameters.get(node.lineno)
            if parameters:
                node.decorator_list.append(ast.copy_location(ast.Name(parameters), node))
        return node


def _alias(statement: Node) -> Iterator[_Replacement]:
    """Turn `type Name[T] = ...` into an assignment whose annotation encodes `Name[T]`."""
    left = statement.child_by_field_name("left")
    if not left:
        return
    name = re.match(r"\w+", _text(left).decode())
    if not name:
        return  # The grammar also takes `type(x).name = value` for an alias.
    target = f"{name[0]}: alias_{_without_layout(left).encode().hex()}"
    yield _Replacement(statement.start_byte, left.end_byte, target.encode() + _continuations(left))


def _parenthesised(exceptions: list[Node]) -> Iterator[_Replacement]:
    """Turn `except A, B` into `except (A, B)`."""
    if len(exceptions) > 1:
        yield _Replacement(exceptions[0].start_byte, exceptions[0].start_byte, b"(")
        yield _Replacement(exceptions[-1].end_byte, exceptions[-1].end_byte, b")")


def _fields_of(node: Node) -> Iterator[Node]:
    """Yield a string's replacement fields, and those in their format specifications."""
    for child in node.children:
        if child.type in ("interpolation", "format_expression"):
            yield child
            specification = child.child_by_field_name("format_specifier")
            if specification:
                yield from _fields_of(specification)


def _without_layout(node: Node) -> str:
    """Return a node's code without whitespace, comments or trailing commas."""
    code = re.sub(r"#.*|\s", "", _text(node).decode())
    return code.replace(",]", "]")


def _continuations(node: Node) -> bytes:
    """Return as many line continuations as the node has line ends."""
    return b" \\\n" * _text(node).count(b"\n")


def _text(node: Node) -> bytes:
    return node.text or b""
