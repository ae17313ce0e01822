"""Measuring whether a patch changes the places that the real fix changes."""

from typing import NamedTuple

from bugquarry.git import Tree
from envbuilder.languages.protocols import Definition, Language, ReadsSymbols
from evaluation.applying import Applied


class Recall(NamedTuple):
    """The shares of the real fix's files and functions that a patch changes too."""

    files: float
    functions: float | None
    """None if the real fix changes no function, or the language cannot list its functions."""


class _FunctionId(NamedTuple):
    path: str
    owner: str
    name: str


def recall_of(real: Applied, given: Applied, language: Language) -> Recall:
    """Compare a patch with the real fix.

    Only files and functions that the base has count, as no patch could guess a new one's name.
    """
    existing = [path for path in real.paths if path in real.change.base]
    source = [path for path in existing if language.owns(path)]
    files = source or existing or real.paths
    shared = [path for path in files if path in given.paths]
    file_recall = len(shared) / len(files)

    wanted = _changed_functions(real, files, language)
    if not wanted:
        return Recall(file_recall, None)
    found = _changed_functions(given, shared, language)
    return Recall(file_recall, len(wanted & found) / len(wanted))


def _changed_functions(applied: Applied, paths: list[str], language: Language) -> set[_FunctionId]:
    """Return the base's functions in which a patch adds or removes a line."""
    source = [path for path in paths if language.owns(path)]
    if not isinstance(language, ReadsSymbols):
        return set()
    base = applied.change.base
    changed = set()
    for edit in applied.change.edits(source):
        before = _functions(language, base, edit.path, edit.before)
        after = _functions(language, base, edit.path, edit.after)
        existing = {(function.owner, function.name) for function in before}
        touched = [function for function in before if not edit.removed.isdisjoint(function.lines)]
        touched += [function for function in after if not edit.added.isdisjoint(function.lines)]
        for function in touched:
            if (function.owner, function.name) in existing:
                changed.add(_FunctionId(edit.path, function.owner, function.name))
    return changed


def _functions(reader: ReadsSymbols, tree: Tree, path: str, text: str) -> list[Definition]:
    return [each for each in reader.definitions(tree, path, text) if each.kind == "function"]
