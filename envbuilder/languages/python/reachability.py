"""Reachability probes: statements that end the process at each line that a fix changed.

A test that still passes with the probes in place reaches none of those lines.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from bugquarry.edits import Edit, lines_of
from envbuilder.languages.python.outline import FUNCTIONS, is_docstring, span
from envbuilder.languages.python.parsing import parse

_PROBE = ast.parse("__import__('os')._exit(97)").body[0]
_IMPORTS = (ast.Import, ast.ImportFrom)
_DATA_FILE = re.compile(
    r"(?!.*(requirements|pyproject|setup\.cfg|MANIFEST|Dockerfile|Makefile)).*/.*"
)


def insert_probes(edits: list[Edit], failure: str) -> dict[str, str]:
    """Return the fixed files with probes, or none if probes cannot show what a test reaches.

    `failure` is how the test failed before the fix. Imports, new names and the first lines of
    definitions get no probe, because merely loading the module runs them.
    """
    python_edits = [edit for edit in edits if edit.path.endswith(".py")]
    other_edits = [edit for edit in edits if not edit.path.endswith(".py")]
    if _failed_on_import(python_edits, failure):
        return {}
    if any(_DATA_FILE.fullmatch(edit.path) for edit in other_edits):
        return {}
    probed = {}
    for edit in python_edits:
        old = parse(edit.before)
        new = parse(edit.after, to_run=True)
        if not old or not new:
            return {}
        shortened = _shortened_functions(edit, old, new)
        if shortened is None:
            return {}
        changed_lines = (edit.added & _code_lines(edit.after)) | shortened
        old_words = set(re.findall(r"\w+", edit.before))
        count = _insert_into(new, changed_lines, old_words, in_function=False)
        if count:
            probed[edit.path] = ast.unparse(new)
    return probed


def _failed_on_import(edits: list[Edit], failure: str) -> bool:
    """Return whether the bug may be that a changed module does not load."""
    names = "|".join(re.escape(PurePosixPath(edit.path).name) for edit in edits)
    return bool(re.search(rf'NameError|\b({names})(:\d+:|", line \d+,) in <module>', failure))


def _shortened_functions(edit: Edit, old: ast.Module, new: ast.Module) -> set[int] | None:
    """Return the first line of each function that lost lines, and so counts as changed whole.

    Return None if a removal leaves no place for a probe, as with a whole definition or a class's
    former bases.
    """
    old_definitions = dict(_definitions(old))
    new_definitions = dict(_definitions(new))
    kept = old_definitions.keys() & new_definitions.keys()
    for name in kept:
        if _class_header(old_definitions[name]) != _class_header(new_definitions[name]):
            return None
    old_code = _code_lines(edit.before) - _import_lines(old)
    new_code = _code_lines(edit.after)
    first_lines = set()
    for hunk in edit.hunks:
        removed = old_code.intersection(hunk.old)
        added = new_code.intersection(hunk.new)
        if len(removed) <= len(added):
            continue
        enclosing = [
            new_definitions[name]
            for name in kept
            if not removed.isdisjoint(span(old_definitions[name]))
        ]
        functions = [node for node in enclosing if isinstance(node, FUNCTIONS)]
        if not functions and not added:
            return None
        first_lines |= {function.lineno - 1 for function in functions}
    return first_lines


def _definitions(scope: ast.AST, prefix: str = "") -> Iterator[tuple[str, ast.stmt]]:
    """Yield every function and class at any depth, with its qualified name."""
    for block in _blocks(scope):
        for node in block:
            if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
                name = f"{prefix}.{node.name}"
                yield name, node
                yield from _definitions(node, name)
            else:
                yield from _definitions(node, prefix)


def _class_header(node: ast.stmt) -> list[str]:
    """Return a class's bases and decorators in a form that can be compared."""
    if not isinstance(node, ast.ClassDef):
        return []
    return [ast.dump(part) for part in [*node.bases, *node.decorator_list]]


def _code_lines(text: str) -> set[int]:
    """Return the numbers of the lines that are neither blank nor a comment."""
    lines = enumerate(line.strip() for line in lines_of(text))
    return {number for number, line in lines if line and not line.startswith("#")}


def _import_lines(module: ast.Module) -> set[int]:
    imports = [node for node in ast.walk(module) if isinstance(node, _IMPORTS)]
    return {line for node in imports for line in span(node)}


def _insert_into(
    scope: ast.AST, changed_lines: set[int], old_words: set[str], *, in_function: bool
) -> int:
    """Put a probe before each changed statement in a scope, and return how many were added.

    A function whose signature changed gets one at the start of its body.
    """
    count = 0
    for block in _blocks(scope):
        for node in list(block):
            is_changed = not changed_lines.isdisjoint(_own_lines(node))
            is_inside = in_function or isinstance(node, FUNCTIONS)
            count += _insert_into(node, changed_lines, old_words, in_function=is_inside)
            if not is_changed or is_docstring(node):
                continue
            if isinstance(node, FUNCTIONS):
                position = 1 if is_docstring(node.body[0]) else 0
                node.body.insert(position, _PROBE)
                count += 1
            elif in_function or not _is_declaration(node, old_words):
                block.insert(block.index(node), _PROBE)
                count += 1
    return count


def _own_lines(node: ast.stmt) -> set[int]:
    """Return a statement's lines, without those of the statements inside it."""
    lines = set(span(node))
    for block in _blocks(node):
        for child in block:
            lines.difference_update(span(child))
    return lines


def _blocks(node: ast.AST) -> Iterator[list[ast.stmt]]:
    """Yield each list of statements that is directly inside a node."""
    for _, value in ast.iter_fields(node):
        if not isinstance(value, list) or not value:
            continue
        if isinstance(value[0], ast.stmt):
            yield value
        elif isinstance(value[0], ast.ExceptHandler | ast.match_case):
            yield from (clause.body for clause in value)


def _is_declaration(node: ast.stmt, old_words: set[str]) -> bool:
    """Return whether a statement outside any function does no more than introduce a name."""
    match node:
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            return name not in old_words or name.startswith("__")
    if isinstance(node, (*_IMPORTS, ast.ClassDef, ast.Try, ast.Pass)):
        return True
    return ast.unparse(node).startswith(("__", "if TYPE_CHECKING"))
