"""Listing a Python file's definitions and its strings."""

import ast
from collections.abc import Iterator
from functools import lru_cache

from bugquarry.git import Tree
from envbuilder.languages.protocols import Definition
from envbuilder.languages.python import layout
from envbuilder.languages.python.parsing import parse

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def unparse(node: ast.AST) -> str:
    """Return a node's code, for people to read."""
    try:
        return ast.unparse(node)
    except ValueError:  # Python 3.11 cannot write an f-string that only later ones can read.
        return "..."


def span(node: ast.stmt | ast.expr) -> range:
    """Return a node's lines, counted from 0, with those of its decorators."""
    decorators = getattr(node, "decorator_list", [])
    first = min(part.lineno for part in [node, *decorators])
    return range(first - 1, node.end_lineno or first)


def is_docstring(node: ast.AST) -> bool:
    """Return whether a statement is just a constant, as a docstring is."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def assigned_names(statement: ast.Assign | ast.AnnAssign) -> list[str]:
    """Return the names that an assignment binds."""
    return [
        node.id
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    ]


def same_program(before: str, after: str, *, docs: bool = True) -> bool:
    """Return whether two texts have the same syntax tree. Docstrings count unless `docs` is off."""
    old = _dump_of(before, docs)
    return old is not None and old == _dump_of(after, docs)


def definitions(tree: Tree, path: str, text: str) -> list[Definition]:
    """Return the module itself and all that it defines, or nothing if it is empty or invalid."""
    module = parse(text)
    if not text or not module:
        return []
    dotted_name = layout.module_name(tree, path)
    itself = Definition(dotted_name.rpartition(".")[2], "", "import", dotted_name, range(0))
    return [itself, *_definitions_in(module, dotted_name, owner="")]


def literals(text: str) -> list[tuple[range, str]]:
    """Return a file's strings with their lines, except docstrings and the messages of asserts."""
    module = parse(text)
    if not module:
        return []
    ignored: set[ast.AST] = set()
    for node in ast.walk(module):
        if is_docstring(node):
            ignored.update(ast.walk(node))
        elif isinstance(node, ast.Assert) and node.msg:
            ignored.update(ast.walk(node.msg))
    return [
        (span(node), node.value)
        for node in ast.walk(module)
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in ignored
    ]


@lru_cache(maxsize=4)  # A file is compared with one variant after another.
def _dump_of(source: str, docs: bool) -> str | None:
    module = parse(source)
    if not module:
        return None
    if not docs:
        _remove_docstrings(module)
    return ast.dump(module)


def _remove_docstrings(module: ast.Module) -> None:
    for node in ast.walk(module):
        if isinstance(node, (ast.Module, ast.ClassDef, *FUNCTIONS)):
            node.body = [statement for statement in node.body if not is_docstring(statement)]


def _definitions_in(scope: ast.AST, prefix: str, owner: str) -> Iterator[Definition]:
    """Yield what a module or a class defines, also inside blocks such as `if` and `try`."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, FUNCTIONS):
            signature = f"{prefix}.{node.name}({unparse(node.args)})"
            parameters = tuple(arg.arg for arg in ast.walk(node.args) if isinstance(arg, ast.arg))
            yield Definition(node.name, owner, "function", signature, span(node), parameters)
            if owner:
                yield from _instance_attributes(node, prefix, owner)
        elif isinstance(node, ast.ClassDef):
            yield Definition(node.name, owner, "type", f"{prefix}.{node.name}", span(node))
            yield from _definitions_in(node, f"{prefix}.{node.name}", owner=node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for name in assigned_names(node):
                yield Definition(name, owner, "value", f"{prefix}.{name}", span(node))
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                name = alias.asname or alias.name.split(".")[0]
                yield Definition(name, owner, "import", f"{prefix}.{name}", span(node))
        elif isinstance(node, ast.stmt | ast.ExceptHandler):
            yield from _definitions_in(node, prefix, owner)


def _instance_attributes(method: ast.AST, prefix: str, owner: str) -> Iterator[Definition]:
    for node in ast.walk(method):
        match node:
            case ast.Attribute(ast.Name("self"), name, ast.Store()):
                yield Definition(name, owner, "value", f"{prefix}.{name}", span(node))
