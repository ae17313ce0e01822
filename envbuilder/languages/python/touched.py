"""Finding the tests in a test file that a fix added or changed."""

import ast
import re
from collections.abc import Iterator, Sequence

from envbuilder.languages.python.outline import FUNCTIONS, assigned_names
from envbuilder.languages.python.parsing import parse

_NAME_IN_A_DUMP = re.compile(r"(?:id|arg)='(\w+)'")


def touched_tests(path: str, before: str, after: str, prefixes: Sequence[str] = ()) -> list[str]:
    """Return a file's new and changed tests, and those using a changed helper, fixture or table.

    `prefixes` start the names of further tests. If either text cannot be parsed, the whole file
    counts as touched.
    """
    old = parse(before)
    new = parse(after)
    if old is None or new is None:
        return [path]
    old_globals = dict(_globals(old))
    new_globals = dict(_globals(new))
    kept = old_globals.keys() & new_globals.keys()
    changed_globals = {name for name in kept if old_globals[name] != new_globals[name]}
    old_tests = dict(_tests(old, path, tuple(prefixes)))
    touched = []
    for name, dump in _tests(new, path, tuple(prefixes)):
        if old_tests.get(name) != dump or changed_globals & set(_NAME_IN_A_DUMP.findall(dump)):
            touched.append(name)
    return touched


def _globals(module: ast.Module) -> Iterator[tuple[str, str]]:
    """Yield the name and the dumped syntax tree of each top-level function and assignment."""
    for node in module.body:
        if isinstance(node, FUNCTIONS):
            yield node.name, ast.dump(node)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for name in assigned_names(node):
                yield name, ast.dump(node)


def _tests(
    scope: ast.Module | ast.ClassDef, prefix: str, starts: tuple[str, ...]
) -> Iterator[tuple[str, str]]:
    """Yield the pytest name and the dumped syntax tree of each test.

    A class comes with an empty dump, so that it counts as touched only if it is new.
    """
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield f"{prefix}::{node.name}", ""
            yield from _tests(node, f"{prefix}::{node.name}", starts)
        elif isinstance(node, FUNCTIONS) and ("test" in node.name or node.name.startswith(starts)):
            yield f"{prefix}::{node.name}", ast.dump(node)
