"""The functions that the base has, and whose bodies the fix changed."""

from collections.abc import Iterator
from typing import NamedTuple

from bugquarry.edits import Edit, Hunk, lines_of
from envbuilder.languages.protocols import Definition, ReadsSymbols
from verifier.audit.graded_code import is_private, mentions
from verifier.audit.proved_task import ProvedTask


class ChangedFunction(NamedTuple):
    """All the changed functions of one name and one class in one file."""

    name: str
    owner: str
    """The class or type that it is a method of, if any."""
    edit: Edit
    hunks: list[Hunk]
    callers: list[str]
    """For a private function, those of its file that call it. Tests reach it through them."""

    def undone(self) -> dict[str, str]:
        """Return, by its path, the fixed file with these changes left out."""
        return {self.edit.path: self.edit.undoing(*self.hunks)}


def changed_functions(proved: ProvedTask, symbols: ReadsSymbols) -> Iterator[ChangedFunction]:
    """Yield the functions whose bodies the fix changed, file by file."""
    tree = proved.fix.split.change.fix
    for edit in proved.code_edits:
        old_names = {each.name for each in symbols.definitions(tree, edit.path, edit.before)}
        by_name: dict[tuple[str, str], list[Hunk]] = {}
        defined = symbols.definitions(tree, edit.path, edit.after)
        functions = [each for each in defined if each.kind == "function"]
        for each in functions:
            if each.name not in old_names:
                continue
            for hunk in edit.hunks:
                if each.lines.start < hunk.new.start and hunk.new.stop <= each.lines.stop:
                    by_name.setdefault((each.name, each.owner), []).append(hunk)
        for (name, owner), hunks in by_name.items():
            callers = _callers_if_private(name, functions, edit)
            yield ChangedFunction(name, owner, edit, hunks, callers)


def _callers_if_private(name: str, functions: list[Definition], edit: Edit) -> list[str]:
    if not is_private(name):
        return []
    uses = [at for at, line in enumerate(lines_of(edit.after)) if mentions(line, name)]
    users = [each.name for each in functions if any(at in each.lines for at in uses)]
    return [user for user in users if user != name]
