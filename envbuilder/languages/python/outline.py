"""What a Python file defines, and the strings in it."""

import ast
import warnings
from collections.abc import Iterator

from bugquarry.git import Tree
from envbuilder.languages.protocols import Definition
from envbuilder.languages.python import layout, new_syntax

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def parse_or_raise(source: str, *, to_run: bool = False) -> ast.Module:
    """Return the source's tree. With `to_run`, only one that `ast.unparse` can turn back."""
    source = source.removeprefix("\ufeff")
    try:
        with warnings.catch_warnings(action="ignore"):
            try:
                module = ast.parse(source)
            except SyntaxError:
                if to_run:
                    raise
                module = new_syntax.parse(source)
        ast.dump(module)  # An expression may be too deep to compare.
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error)) from None
    return module


def parse(source: str, *, to_run: bool = False) -> ast.Module | None:
    try:
        return parse_or_raise(source, to_run=to_run)
    except SyntaxError:
        return None


def shown_as_code(node: ast.AST) -> str:
    """Return a node's code, for people to read."""
    try:
        return ast.unparse(node)
    except ValueError:  # Python 3.11 cannot write an f-string that only later ones can read.
        return "..."


def span(node: ast.stmt | ast.expr) -> range:
    """Its lines, from 0, with its decorators."""
    first = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
    return range(first - 1, node.end_lineno or first)


def is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def same_program(before: str, after: str, *, docs: bool = True) -> bool:
    old, new = parse(before), parse(after)
    if not old or not new:
        return False
    for node in [] if docs else [*ast.walk(old), *ast.walk(new)]:
        if isinstance(node, (ast.Module, ast.ClassDef, *FUNCTIONS)):
            node.body = [each for each in node.body if not is_docstring(each)]
    return ast.dump(old) == ast.dump(new)


def definitions(tree: Tree, path: str, text: str) -> list[Definition]:
    if not text or not (module := parse(text)):
        return []
    name = layout.module_name(tree, path)
    itself = Definition(name.rpartition(".")[2], "", "import", name, range(0))
    return [itself, *_defined(module, name, "")]


def _defined(scope: ast.AST, prefix: str, owner: str) -> Iterator[Definition]:
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, FUNCTIONS):
            shown = f"{prefix}.{node.name}({shown_as_code(node.args)})"
            names = tuple(each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg))
            yield Definition(node.name, owner, "function", shown, span(node), names)
            for each in ast.walk(node) if owner else ():
                match each:
                    case ast.Attribute(ast.Name("self"), name, ast.Store()):
                        yield Definition(name, owner, "value", f"{prefix}.{name}", span(each))
        elif isinstance(node, ast.ClassDef):
            yield Definition(node.name, owner, "type", f"{prefix}.{node.name}", span(node))
            yield from _defined(node, f"{prefix}.{node.name}", node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for each in ast.walk(node):
                if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store):
                    yield Definition(each.id, owner, "value", f"{prefix}.{each.id}", span(node))
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for name in (alias.asname or alias.name.split(".")[0] for alias in node.names):
                yield Definition(name, owner, "import", f"{prefix}.{name}", span(node))
        elif isinstance(node, ast.stmt | ast.ExceptHandler):
            yield from _defined(node, prefix, owner)


def literals(text: str) -> list[tuple[range, str]]:
    nodes = list(ast.walk(module)) if (module := parse(text)) else []
    said_aside = {
        id(each)
        for node in nodes
        if (part := node if is_docstring(node) else isinstance(node, ast.Assert) and node.msg)
        for each in ast.walk(part)
    }
    return [
        (span(node), node.value)
        for node in nodes
        if isinstance(node, ast.Constant)
        and isinstance(node.value, str)
        and id(node) not in said_aside
    ]
