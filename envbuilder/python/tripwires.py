"""Making a fix's changed lines end the process, so that a test which still passes reaches none."""

import ast
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from bugquarry.edits import Edit, lines_of
from envbuilder.python.outline import FUNCTIONS, is_docstring, parse, span

_WIRE = ast.parse("__import__('os')._exit(97)").body[0]


def wire(edits: list[Edit], failure: str) -> dict[str, str]:
    """Imports and the heads of definitions get none: merely loading a module runs those."""
    edits = [edit for edit in edits if edit.path.endswith(".py")]
    names = "|".join(re.escape(PurePosixPath(edit.path).name) for edit in edits)
    if re.search(rf'NameError|\b({names})(:\d+:|", line \d+,) in <module>', failure):
        return {}  # Then loading the module is what the fix mends.
    wired = {}
    for edit in edits:
        if not (module := parse(edit.after)):
            return {}
        before, after = _code_lines(edit.before), _code_lines(edit.after)
        cuts = {
            hunk.new.start - 1
            for hunk in edit.hunks
            if len(before.intersection(hunk.old)) > len(after.intersection(hunk.new))
        }
        if _wire(module, edit.added & after, cuts, loading=True):
            wired[edit.path] = ast.unparse(module)
    return wired


def _code_lines(text: str) -> set[int]:
    return {at for at, line in enumerate(lines_of(text)) if line.strip()[:1] not in ("", "#")}


def _wire(scope: ast.AST, changed: set[int], cuts: set[int], *, loading: bool) -> int:
    """A function from which lines were cut, after a line in `cuts`, counts as changed whole."""
    count = 0
    for block in _blocks(scope):
        for node in list(block):
            inner = {line for each in _blocks(node) for child in each for line in span(child)}
            touched = not changed.isdisjoint(set(span(node)) - inner)
            is_function = isinstance(node, FUNCTIONS)
            count += _wire(node, changed, cuts, loading=loading and not is_function)
            if isinstance(node, FUNCTIONS):
                if touched or not cuts.isdisjoint(span(node)):
                    node.body.insert(is_docstring(node.body[0]), _WIRE)
                    count += 1
            elif touched and not is_docstring(node) and not (loading and _only_names(node)):
                block.insert(block.index(node), _WIRE)
                count += 1
    return count


def _blocks(node: ast.AST) -> Iterator[list[ast.stmt]]:
    for _, value in ast.iter_fields(node):
        if isinstance(value, list) and value and isinstance(value[0], ast.stmt):
            yield value
        elif isinstance(value, list):
            clauses = (
                each for each in value if isinstance(each, ast.ExceptHandler | ast.match_case)
            )
            yield from (clause.body for clause in clauses)


def _only_names(node: ast.stmt) -> bool:
    heads = ast.Import | ast.ImportFrom | ast.ClassDef | ast.Try | ast.Pass
    return isinstance(node, heads) or ast.unparse(node).startswith(("__", "if TYPE_CHECKING"))
