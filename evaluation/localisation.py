"""Whether a patch changes the places that the real fix changes."""

from collections.abc import Iterator

from bugquarry.git import Tree
from envbuilder.languages.protocols import Language
from evaluation.applying import Applied


def recalls(real: Applied, given: Applied, language: Language) -> tuple[float, float | None]:
    """The shares of the real fix's files and functions. No patch could guess a new one's name."""
    old = [path for path in real.paths if path in real.change.base]
    files = list(filter(language.owns, old)) or old or real.paths
    shared = [path for path in files if path in given.paths]
    wanted, found = set(_functions(real, files, language)), set(_functions(given, shared, language))
    return len(shared) / len(files), len(wanted & found) / len(wanted) if wanted else None


def _functions(
    applied: Applied, paths: list[str], language: Language
) -> Iterator[tuple[str, str, str]]:
    """Those of the base in which it adds or removes a line."""

    def spans(tree: Tree, path: str, text: str) -> list[tuple[tuple[str, str, str], range]]:
        found = language.definitions(tree, path, text)
        return [((path, d.owner, d.name), d.lines) for d in found if d.kind == "function"]

    base = applied.change.base
    for edit in applied.change.edits(list(filter(language.owns, paths))):
        before, after = spans(base, edit.path, edit.before), spans(base, edit.path, edit.after)
        known = {name for name, _ in before}
        for side, lines in ((before, edit.removed), (after, edit.added)):
            yield from (name for name, span in side if name in known and not lines.isdisjoint(span))
