"""A change in two parts, `patch` and `test_patch`, also where one file holds some of each."""

from typing import Any

from bugquarry.git import Tree
from envbuilder.language import Halves, Language, Split


class Parts:
    def __init__(self, whole: Split, language: Language[Any]) -> None:
        """`whole` puts each file on one side."""
        change = whole.change
        self._whole_tests = whole.test_paths
        self._halves: dict[str, Halves] = {}
        sources, tests = [], list(whole.test_paths)
        for path in whole.source_paths:
            before = _exact_text(change.base, path) if path in change.base else ""
            after = _exact_text(change.fix, path)
            halves = None if before is None or not after else language.divide(path, before, after)
            if halves and halves.fixed != after:
                self._halves[path] = halves
                tests.append(path)
            if path not in self._halves or self._halves[path].fixed != before:
                sources.append(path)
        self.split = Split(change, sources, tests)

    @property
    def grafts(self) -> dict[str, dict[str, Any]]:
        return {path: halves.graft for path, halves in self._halves.items()}

    def fixed_text(self, path: str) -> str:
        """A source file as `patch` alone leaves it."""
        halves = self._halves.get(path)
        return halves.fixed if halves else self.split.change.fix.read(path)

    def patches(self) -> tuple[str, str]:
        change, shared = self.split.change, list(self._halves)
        with change.rewritten(change.fix, {p: h.fixed for p, h in self._halves.items()}) as fixed:
            patch = fixed.patch(list(dict.fromkeys(self.split.source_paths + shared)))
        test_patch = change.patch(self._whole_tests)
        if shared:
            with change.rewritten(change.base, {p: self._halves[p].tested for p in shared}) as it:
                test_patch += it.patch(shared)
        return patch, test_patch


def _exact_text(tree: Tree, path: str) -> str | None:
    data = tree.read_bytes(path)
    try:
        return None if data is None else data.decode()
    except UnicodeDecodeError:
        return None
