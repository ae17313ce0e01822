"""Making a fix's changed lines end the process, so that a test which still passes reaches none."""

import ast
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from bugquarry.edits import Edit, lines_of
from envbuilder.languages.python.outline import FUNCTIONS, is_docstring, parse, span

_WIRE = ast.parse("__import__('os')._exit(97)").body[0]
_IMPORTS = (ast.Import, ast.ImportFrom)
_DATA = re.compile(r"(?!.*(requirements|pyproject|setup\.cfg|MANIFEST|Dockerfile|Makefile)).*/.*")


def wire(edits: list[Edit], failure: str) -> dict[str, str]:
    """Imports, new names and the heads of definitions get none: merely loading runs those."""
    code = [edit for edit in edits if edit.path.endswith(".py")]
    names = "|".join(re.escape(PurePosixPath(edit.path).name) for edit in code)
    if re.search(rf'NameError|\b({names})(:\d+:|", line \d+,) in <module>', failure):
        return {}  # Then loading the module is what the fix mends.
    if any(_DATA.fullmatch(edit.path) for edit in edits if edit not in code):
        return {}
    wired = {}
    for edit in code:
        old = parse(edit.before)
        new = parse(edit.after, to_run=True)
        if not old or not new or (cut := _cut_functions(edit, old, new)) is None:
            return {}
        known = set(re.findall(r"\w+", edit.before))
        if _wire(new, (edit.added & _code_lines(edit.after)) | cut, known):
            wired[edit.path] = ast.unparse(new)
    return wired


def _cut_functions(edit: Edit, old: ast.Module, new: ast.Module) -> set[int] | None:
    """The first lines of the functions that lost lines, which count as changed whole.

    `None` where something is gone that has no such place: a definition, or a class's old head.
    """
    before, after = _code_lines(edit.before), _code_lines(edit.after)
    was, now = dict(_definitions(old)), dict(_definitions(new))
    for name in was.keys() & now.keys():
        if _bases(was[name]) != _bases(now[name]):
            return None
    imports = {at for n in ast.walk(old) if isinstance(n, _IMPORTS) for at in span(n)}
    firsts = set()
    for hunk in edit.hunks:
        gone, come = before.intersection(hunk.old) - imports, after.intersection(hunk.new)
        if len(gone) > len(come):
            around = [n for n in was if n in now and not gone.isdisjoint(span(was[n]))]
            functions = [now[name] for name in around if isinstance(now[name], FUNCTIONS)]
            if not functions and not come:
                return None
            firsts |= {node.lineno - 1 for node in functions}
    return firsts


def _definitions(scope: ast.AST, above: str = "") -> Iterator[tuple[str, ast.stmt]]:
    for node in (node for block in _blocks(scope) for node in block):
        name = f"{above}.{node.name}" if isinstance(node, (*FUNCTIONS, ast.ClassDef)) else ""
        yield from [(name, node)] if name else []
        yield from _definitions(node, name or above)


def _bases(node: ast.stmt) -> list[str]:
    if not isinstance(node, ast.ClassDef):
        return []
    return [ast.dump(each) for each in [*node.bases, *node.decorator_list]]


def _code_lines(text: str) -> set[int]:
    return {at for at, line in enumerate(lines_of(text)) if line.strip()[:1] not in ("", "#")}


def _wire(scope: ast.AST, changed: set[int], known: set[str] | None) -> int:
    """`known` holds the words of the old file. It is `None` inside a function."""
    count = 0
    for block in _blocks(scope):
        for node in list(block):
            inner = {line for each in _blocks(node) for child in each for line in span(child)}
            touched = not changed.isdisjoint(set(span(node)) - inner)
            count += _wire(node, changed, None if isinstance(node, FUNCTIONS) else known)
            if isinstance(node, FUNCTIONS):
                if touched:
                    node.body.insert(is_docstring(node.body[0]), _WIRE)
                    count += 1
            elif touched and not is_docstring(node) and not _only_names(node, known):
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


def _only_names(node: ast.stmt, known: set[str] | None) -> bool:
    match node:
        case _ if known is None:
            return False
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            return name not in known or name.startswith("__")
    heads = (*_IMPORTS, ast.ClassDef, ast.Try, ast.Pass)
    return isinstance(node, heads) or ast.unparse(node).startswith(("__", "if TYPE_CHECKING"))
