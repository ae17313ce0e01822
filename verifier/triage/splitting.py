"""Splitting a change into `patch` and `test_patch`, also where one file holds some of each."""

from collections.abc import Mapping, Sequence
from functools import cache

from bugquarry.edits import Edit
from bugquarry.paths import folders_above
from envbuilder.languages.protocols import Halves, Language, Split
from verifier.triage.paths import possible_test_paths


def split_inline_tests(by_file: Split, language: Language) -> Split:
    """Return the split in which a source file's changed inline tests count as tests.

    In `by_file`, each file is wholly on one side.
    """
    change = by_file.change
    halves: dict[str, Halves] = {}
    source_paths = []
    for path in by_file.source_paths:
        divided = language.divide(change, path)
        if divided:
            halves[path] = divided
        if not divided or divided.fixed.encode() != change.base.read_bytes(path):
            source_paths.append(path)
    return Split(change, source_paths, [*by_file.test_paths, *halves], halves)


def hidden_test_paths(split: Split, language: Language, known: Sequence[str] = ()) -> list[str]:
    """Return the folders that hold only tests, and the test files outside them.

    Grading undoes whatever a patch does to these, so none of them holds a part of the fix.
    `known` are test files whose paths may not show it.
    """
    tree = split.change.fix
    possible_test = possible_test_paths()
    code = {*split.source_paths, *split.halves}
    folders_with_code = {folder for path in code for folder in folders_above(path)}

    @cache
    def holds_only_tests(folder: str) -> bool:
        name = folder.rpartition("/")[2]
        if folder in folders_with_code or not possible_test.search(name):
            return False
        if not language.is_test(f"{folder}/any file", tree):
            return False
        inside = [path for path in tree.paths if path.startswith(f"{folder}/")]
        return all(language.is_test(path, tree) for path in inside if language.owns(path))

    hidden = {path for path in [*split.test_paths, *known] if path not in code}
    for path in filter(possible_test.search, tree.paths):
        outermost_first = reversed(folders_above(path))
        folder = next(filter(holds_only_tests, outermost_first), None)
        if folder:
            hidden.add(folder)
        elif path not in code and language.is_test(path, tree):
            hidden.add(path)
    return sorted(path for path in hidden if hidden.isdisjoint(folders_above(path)))


def split_patches(split: Split) -> tuple[str, str]:
    """Return the fix's `patch` and its `test_patch`. Each applies to the base alone."""
    change = split.change
    mixed_files = list(split.halves)
    test_patch = change.patch([path for path in split.test_paths if path not in mixed_files])
    if mixed_files:
        with change.rewritten(change.base, _with_only_tests_changed(split)) as tested:
            test_patch += tested.patch(mixed_files)
    return variant_patch(split, {}), test_patch


def variant_patch(split: Split, texts: Mapping[str, str]) -> str:
    """Return the fix's `patch` as it would be if some of its files had these texts."""
    replaced = {**_with_only_code_changed(split), **texts}
    paths = list(dict.fromkeys([*split.source_paths, *split.halves]))
    with split.change.rewritten(split.change.fix, replaced) as fixed:
        return fixed.patch(paths)


def source_edits(split: Split) -> list[Edit]:
    """Return what the fix does to its source files, their inline tests aside."""
    with split.change.rewritten(split.change.fix, _with_only_code_changed(split)) as fixed:
        return fixed.edits(split.source_paths)


def edits_to_tests(split: Split) -> list[Edit]:
    """Return what the fix does to its test files and inline tests."""
    with split.change.rewritten(split.change.fix, _with_only_tests_changed(split)) as tested:
        return tested.edits(split.test_paths)


def _with_only_code_changed(split: Split) -> dict[str, str]:
    return {path: halves.fixed for path, halves in split.halves.items()}


def _with_only_tests_changed(split: Split) -> dict[str, str]:
    return {path: halves.tested for path, halves in split.halves.items()}
