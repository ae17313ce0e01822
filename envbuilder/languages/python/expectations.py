"""The assertions with which Python tests compare a result with exact strings."""

import ast
import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Literal

from envbuilder.languages.python.outline import FUNCTIONS, span, unparse
from envbuilder.languages.python.parsing import parse
from envbuilder.languages.variation import Expectation

_Comparison = tuple[ast.expr, Literal["equals", "contains"], ast.expr]
"""A result, a relation, and the value that is expected."""
_MAX_CASES = 40
"""How many rows of a `parametrize` are read. They are the last, where a fix mostly adds."""


def expectations(text: str) -> list[Expectation]:
    """Return those of a test file's functions, or nothing if it cannot be parsed."""
    module = parse(text)
    if not module:
        return []
    by_code: dict[tuple[range, str, str], Expectation] = {}
    for function in ast.walk(module):
        if isinstance(function, FUNCTIONS):
            for case in _cases_of(function):
                for each in _expectations_in(case):
                    by_code.setdefault((each.lines, each.subject, each.expected), each)
    return list(by_code.values())


def _cases_of(function: ast.FunctionDef | ast.AsyncFunctionDef) -> list[ast.AST]:
    """Return a copy of a test for each row of its `parametrize`, with the values filled in."""
    rows = [row for decorator in function.decorator_list for row in _rows_of(decorator)]
    return [_FillIn(row).visit(deepcopy(function)) for row in rows[-_MAX_CASES:]] or [function]


def _rows_of(decorator: ast.expr) -> Iterator[dict[str, ast.expr]]:
    match decorator:
        case ast.Call(ast.Attribute(attr="parametrize"), [head, ast.List(rows) | ast.Tuple(rows)]):
            names = re.findall(r"\w+", " ".join(_strings_in(head)))
            for row in rows:
                match row:
                    case ast.Call(ast.Attribute(attr="param"), values):
                        yield dict(zip(names, values, strict=False))
                    case ast.Tuple(values) | ast.List(values) if len(names) > 1:
                        yield dict(zip(names, values, strict=False))
                    case _ if len(names) == 1:
                        yield {names[0]: row}


class _FillIn(ast.NodeTransformer):
    """Puts one row's values where a test reads its parameters."""

    def __init__(self, values: dict[str, ast.expr]) -> None:
        self._values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._values.get(node.id, node) if isinstance(node.ctx, ast.Load) else node


def _expectations_in(function: ast.AST) -> Iterator[Expectation]:
    nodes = list(ast.walk(function))
    own_names = {node.arg for node in nodes if isinstance(node, ast.arg)}
    own_names |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    own_names |= {node.name for node in nodes if isinstance(node, (*FUNCTIONS, ast.ClassDef))}
    statements = [node for node in nodes if isinstance(node, ast.stmt)]
    assigned: dict[str, ast.expr] = {}
    for statement in sorted(statements, key=lambda each: each.lineno):
        match statement:
            case ast.Assign([ast.Name(name)], value):
                assigned[name] = value
        comparison = _comparison(statement)
        if not comparison:
            continue
        result, relation, expected = comparison
        if isinstance(expected, ast.Name):
            expected = assigned.get(expected.id, expected)
        strings = _strings_in(expected)
        if strings:
            stands_alone = own_names.isdisjoint(_names_in(result) | _names_in(expected))
            subject = unparse(result)
            lines = span(statement)
            yield Expectation(lines, subject, relation, unparse(expected), strings, stands_alone)


def _comparison(statement: ast.stmt) -> _Comparison | None:
    match statement:
        case ast.Assert(ast.Compare(left, [ast.Eq()], [right])):
            return _equality(left, right)
        case ast.Assert(ast.Compare(left, [ast.In()], [right])):
            return right, "contains", left
        case ast.Expr(ast.Call(ast.Attribute(attr="assertEqual"), [left, right, *_])):
            return _equality(left, right)
        case ast.Expr(ast.Call(ast.Attribute(attr="assertIn"), [left, right, *_])):
            return right, "contains", left
    return None


def _equality(left: ast.expr, right: ast.expr) -> _Comparison:
    if isinstance(left, ast.Constant):
        return right, "equals", left
    return left, "equals", right


def _strings_in(expression: ast.expr) -> list[str]:
    constants = [node.value for node in ast.walk(expression) if isinstance(node, ast.Constant)]
    return [value for value in constants if isinstance(value, str)]


def _names_in(expression: ast.expr) -> set[str]:
    return {node.id for node in ast.walk(expression) if isinstance(node, ast.Name)}
