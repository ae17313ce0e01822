"""Which language a fix is in, and which of its files are tests."""

import re

from bugquarry.patches import Change
from envbuilder.languages.protocols import HasExtensions, Language, Split
from envbuilder.languages.registry import is_source_file, languages

_WELL_KNOWN_CODE = re.compile(r"\.(go|java|kt|swift|rb|php|cs|c|cc|cpp|h|hpp|[cm]?jsx?|tsx?|vue)$")
"""Such a file is code and not data, even if its language is not registered."""


def is_test_file(path: str, change: Change) -> bool:
    """Return whether a changed file belongs to the tests.

    Code is judged by its own language, and data by the languages of the changed code.
    """
    tree = change.fix if path in change.fix else change.base
    judges = _owners_of([path]) or _owners_of(change.paths) or languages()
    return any(
        language.is_test(path, tree) and not language.changes_only_prose(change, path)
        for language in judges
    )


def language_of(split: Split, code: list[str]) -> Language | None:
    """Return the language of the changed code, best one that the tests are in too.

    For a change to data alone, it is that of the tests, or else of most of the repository.
    """
    for language in languages():
        if _is_tested_through(language, split, code):
            return language
    repository = [] if _unsupported_suffix(code) else split.change.fix.paths

    def evidence(language: Language) -> tuple[bool, bool, int, int]:
        in_code = _count_owned(language, code)
        in_tests = _count_owned(language, split.test_paths)
        return in_code > 0, in_tests > 0, in_code, _count_owned(language, repository)

    best = max(languages(), key=evidence)
    return best if any(evidence(best)) else None


def why_unsupported(code: list[str]) -> str:
    """Return the reason for rejecting a fix for which `language_of` finds no language."""
    suffix = _unsupported_suffix(code)
    if suffix:
        return f"its code is in {suffix} files"
    return f"it has no {' or '.join(language.title for language in languages())} code"


def _is_tested_through(language: Language, split: Split, code: list[str]) -> bool:
    """Return whether the fix is to an extension of this language, which all its tests are in."""
    if not isinstance(language, HasExtensions):
        return False
    tests = [path for path in split.test_paths if is_source_file(path)]
    if not tests or not all(language.owns(path) for path in tests):
        return False
    return any(language.compiles_in(split.change.fix, path) for path in code)


def _unsupported_suffix(code: list[str]) -> str | None:
    """Return the suffix of the first file that is code of no registered language."""
    for path in code:
        suffix = _WELL_KNOWN_CODE.search(path)
        if suffix and not is_source_file(path):
            return suffix[0]
    return None


def _owners_of(paths: list[str]) -> list[Language]:
    return [language for language in languages() if _count_owned(language, paths)]


def _count_owned(language: Language, paths: list[str]) -> int:
    return sum(language.owns(path) for path in paths)
