"""A change in two parts, `patch` and `test_patch`, also where one file holds some of each."""

import re
from collections.abc import Mapping
from functools import cache

from bugquarry.edits import Edit
from bugquarry.paths import folders_above
from envbuilder.languages.protocols import Language, Split

MAY_BE_TESTS = re.compile(r"(?i)test|fixture|snap|cassette|benches|\.(std(err|out)|trycmd)$")
"""Asking a language about every file of a repository would take too long."""


def divide_files(whole: Split, language: Language) -> Split:
    """`whole` puts each file on one side. Here, a source file gives its own tests to the other."""
    change = whole.change
    divided = {path: language.divide(change, path) for path in whole.source_paths}
    halves = {path: each for path, each in divided.items() if each}
    sources = [
        path
        for path in whole.source_paths
        if path not in halves or halves[path].fixed.encode() != change.base.read_bytes(path)
    ]
    return Split(change, sources, [*whole.test_paths, *halves], halves)


def places_of_tests(split: Split, language: Language) -> list[str]:
    """The folders that are all tests, and the test files outside them. None holds the fix."""
    tree, code = split.change.fix, {*split.source_paths, *split.halves}
    mixed = {folder for path in code for folder in folders_above(path)}

    @cache
    def is_all_tests(folder: str) -> bool:
        if folder in mixed or not MAY_BE_TESTS.search(folder.rpartition("/")[2]):
            return False
        if not language.is_test(f"{folder}/any file", tree):
            return False
        inside = (path for path in tree.paths if path.startswith(f"{folder}/"))
        return all(language.is_test(path, tree) for path in inside if language.owns(path))

    places = {path for path in split.test_paths if path not in code}
    for path in filter(MAY_BE_TESTS.search, tree.paths):
        if folder := next(filter(is_all_tests, reversed(folders_above(path))), None):
            places.add(folder)
        elif path not in code and language.is_test(path, tree):
            places.add(path)
    return sorted(path for path in places if places.isdisjoint(folders_above(path)))


def patches(split: Split) -> tuple[str, str]:
    change, shared = split.change, list(split.halves)
    test_patch = change.patch([path for path in split.test_paths if path not in shared])
    if shared:
        with change.rewritten(change.base, _tested(split)) as tested:
            test_patch += tested.patch(shared)
    return variant(split, {}), test_patch


def variant(split: Split, texts: Mapping[str, str]) -> str:
    """The fix's `patch`, with these texts for some of its files."""
    with split.change.rewritten(split.change.fix, {**_fixed(split), **texts}) as fixed:
        return fixed.patch(list(dict.fromkeys([*split.source_paths, *split.halves])))


def source_edits(split: Split) -> list[Edit]:
    with split.change.rewritten(split.change.fix, _fixed(split)) as fixed:
        return fixed.edits(split.source_paths)


def edits_to_tests(split: Split) -> list[Edit]:
    with split.change.rewritten(split.change.fix, _tested(split)) as tested:
        return tested.edits(split.test_paths)


def _fixed(split: Split) -> dict[str, str]:
    return {path: each.fixed for path, each in split.halves.items()}


def _tested(split: Split) -> dict[str, str]:
    return {path: each.tested for path, each in split.halves.items()}
