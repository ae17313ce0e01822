"""Separating a fix from the examples in its docstrings, where they are its only new tests."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from bugquarry.edits import lines_of
from bugquarry.patches import Change
from envbuilder.languages.protocols import Halves
from envbuilder.languages.python import conventions, layout
from envbuilder.languages.python.outline import FUNCTIONS, same_program, span
from envbuilder.languages.python.parsing import parse

_MODULE = "__doc__"
"""The name of the doctest in a module's own docstring."""
_EXAMPLE_WITH_OUTPUT = re.compile(r"(?m)^[ \t]*>>> .*(?:\n[ \t]*\S.*)*")


class _Docstring(NamedTuple):
    text: str
    lines: range
    """Where it stands or, if there is none, where it would."""

    @property
    def examples(self) -> list[list[str]]:
        return _examples_in(self.text)


def _examples_in(text: str) -> list[list[str]]:
    return [example.split() for example in _EXAMPLE_WITH_OUTPUT.findall(text)]


def changes_only_prose(change: Change, path: str) -> bool:
    """Return whether a file is a document for users, whose examples a change leaves alone."""
    is_a_document = conventions.at_the_top(change.fix).names_a_document(path)
    if not is_a_document or layout.is_in_test_folder(path):
        return False
    return _examples_in(change.base.read(path)) == _examples_in(change.fix.read(path))


def divide(change: Change, path: str) -> Halves | None:
    """Separate the docstrings whose examples a fix has changed from the rest of a module.

    Return None unless the project runs such examples, and the fix changes no other test. The
    docstring of a new function stays with the code, as another fix might not have that function.
    """
    if not path.endswith(".py") or not conventions.has_examples(change.fix.read(path)):
        return None
    if path not in change.base or not conventions.at_the_top(change.fix).runs_docstrings:
        return None
    shipped = [other for other in change.paths if not layout.WRITTEN_TEST.search(other)]
    tests = [other for other in shipped if layout.is_test(other, change.fix)]
    if not all(changes_only_prose(change, other) for other in tests):
        return None
    try:
        before = (change.base.read_bytes(path) or b"").decode()
        after = (change.fix.read_bytes(path) or b"").decode()
    except UnicodeDecodeError:
        return None
    old = _docstrings(before)
    new = _docstrings(after)
    changed = changed_doctests(before, after)
    fixed = _with_lines_of(after, before, [(new[name], old[name]) for name in changed])
    tested = _with_lines_of(before, after, [(old[name], new[name]) for name in changed])
    keeps_the_code = all(
        same_program(*pair, docs=False) for pair in [(fixed, after), (tested, before)]
    )
    if not changed or not keeps_the_code:
        return None
    texts = {name: each.text for name, each in _docstrings(tested).items() if each.examples}
    return Halves(fixed, tested, texts)


def changed_doctests(before: str, after: str) -> list[str]:
    """Return the names that both texts define, and that have other examples in the second."""
    old = _docstrings(before)
    return [
        name
        for name, docstring in _docstrings(after).items()
        if name in old and docstring.examples and docstring.examples != old[name].examples
    ]


def _with_lines_of(text: str, other: str, pairs: list[tuple[_Docstring, _Docstring]]) -> str:
    """Return a text with the first docstring of each pair replaced by the other text's."""
    lines = lines_of(text)
    other_lines = lines_of(other)
    for own, others in sorted(pairs, key=lambda pair: -pair[0].lines.start):
        lines[own.lines.start : own.lines.stop] = other_lines[
            others.lines.start : others.lines.stop
        ]
    return "".join(lines)


def _docstrings(text: str) -> dict[str, _Docstring]:
    """Return the docstring of the module, and of each class, function and method, by name."""
    module = parse(text)
    if not module or not module.body:
        return {}
    found = {}
    for name, node in [(_MODULE, module), *_definitions(module, "")]:
        docstring = ast.get_docstring(node, clean=False)
        lines = span(node.body[0])
        if docstring is None:
            lines = range(lines.start, lines.start)
        found[name] = _Docstring(docstring or "", lines)
    return found


_Scope = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef


def _definitions(scope: _Scope, prefix: str) -> Iterator[tuple[str, _Scope]]:
    for node in scope.body:
        if isinstance(node, FUNCTIONS):
            yield prefix + node.name, node
        elif isinstance(node, ast.ClassDef):
            yield prefix + node.name, node
            yield from _definitions(node, f"{prefix}{node.name}.")
