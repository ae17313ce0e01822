"""A change in two parts, `patch` and `test_patch`, also where one file holds some of each."""

from typing import Any

from envbuilder.language import Language, Split


def divide_files(whole: Split, language: Language[Any]) -> Split:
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


def patches(split: Split) -> tuple[str, str]:
    change, shared = split.change, list(split.halves)
    with change.rewritten(change.fix, {p: each.fixed for p, each in split.halves.items()}) as fixed:
        patch = fixed.patch(list(dict.fromkeys(split.source_paths + shared)))
    test_patch = change.patch([path for path in split.test_paths if path not in shared])
    if shared:
        with change.rewritten(change.base, {p: split.halves[p].tested for p in shared}) as tested:
            test_patch += tested.patch(shared)
    return patch, test_patch
