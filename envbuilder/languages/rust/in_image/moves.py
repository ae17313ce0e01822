"""Where a patch has moved the items of a crate: to other files, or to other modules."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from envbuilder.languages.rust.in_image.imports import ItemPath
from envbuilder.languages.rust.in_image.outline import Item, parse
from envbuilder.languages.rust.in_image.transplant import ended


class Module(NamedTuple):
    """A file, or an inline module that is not only for tests."""

    file: str
    item: Item

    def names(self) -> dict[str, bool]:
        """Return whether each item or method that it defines is private. Tests are left out."""
        names = {}
        for item in self.item.children:
            members = item.children if item.kind == "impl_item" else [item]
            for member in members:
                if member.name and not holds_tests(item):
                    names[member.name] = not member.is_public
        return names

    def test_names(self) -> set[str]:
        tests = filter(holds_tests, self.item.children)
        return {item.name for test in tests for item in _within(test) if item.runs_as_test}


def holds_tests(item: Item) -> bool:
    """Whether an item is a test, or a module of tests, and not just a helper of theirs."""
    inside = _within(item)
    return item.is_test and any(i.runs_as_test or i.kind == "macro_invocation" for i in inside)


def _within(item: Item) -> list[Item]:
    return [item, *(chain[-1] for chain in item.walk())]


class Moves:
    """The changed modules of one target, before and after a patch. A module is known by its path.

    `root` is the target's root file. Each mapping gives the text of the changed files.
    """

    def __init__(self, root: str, before: Mapping[str, str], after: Mapping[str, str]) -> None:
        self.folder = PurePosixPath(root).parent
        self._root = root
        self.files = {file: parse(file, ended(text)) for file, text in after.items() if text}
        self.before = self._modules({f: parse(f, ended(t)) for f, t in before.items() if t})
        self.after = self._modules(self.files)
        self._old_names = {path: module.names() for path, module in self.before.items()}
        self._new_names = {path: module.names() for path, module in self.after.items()}
        self._old_tests = {path: module.test_names() for path, module in self.before.items()}
        self._new_tests = {path: module.test_names() for path, module in self.after.items()}
        self._heirs = {path: self._rank_heirs(path) for path in self.before}

    def moved_anything(self) -> bool:
        for path, module in self.before.items():
            if self._heirs[path] or (path in self.after and self.after[path].file != module.file):
                return True
        return False

    def heirs(self, origin: ItemPath) -> list[ItemPath]:
        """Return the modules that hold a module's code now: itself first, if it is still there."""
        return [origin] * (origin in self.after) + self._heirs.get(origin, [])

    def place_of(self, origin: ItemPath, name: str) -> ItemPath | None:
        """Return the module that now defines what `origin` used to define under this name."""
        if name not in self._old_names.get(origin, {}):
            return None
        return next((path for path in self.heirs(origin) if name in self._new_names[path]), None)

    def defines(self, module: ItemPath, name: str) -> bool:
        return name in self._new_names.get(module, {})

    def place_for_test(self, origin: ItemPath, name: str, words: Collection[str]) -> ItemPath:
        """Return where the patch has put a test; failing that, where the code that it names is.

        Private items count most, as no other module can see them.
        """
        heirs = self.heirs(origin)
        for path in heirs:
            is_its_own = path != origin and name in self._old_tests.get(path, ())
            if name in self._new_tests[path] and not is_its_own:
                return path
        private: Counter[ItemPath] = Counter()
        named: Counter[ItemPath] = Counter()
        for word in words:
            place = self.place_of(origin, word)
            if place is not None:
                named[place] += 1
                private[place] += self._new_names[place][word]
        return max(heirs, key=lambda path: (private[path], named[path]))

    def _rank_heirs(self, origin: ItemPath) -> list[ItemPath]:
        """Return the other modules that gained what this one lost. The first gained most."""
        lost = self._old_names[origin].keys() - self._new_names.get(origin, {}).keys()
        lost |= self._old_tests[origin] - self._new_tests.get(origin, set())
        gains: Counter[ItemPath] = Counter()
        for path in sorted(self.after):
            had = self._old_names.get(path, {}).keys() | self._old_tests.get(path, set())
            has = self._new_names[path].keys() | self._new_tests[path]
            if gained := lost & (has - had):
                gains[path] = len(gained)
        return [path for path, _ in gains.most_common()]

    def _modules(self, files: Mapping[str, Item]) -> dict[ItemPath, Module]:
        modules: dict[ItemPath, Module] = {}
        for file, root in sorted(files.items()):
            path = self._module_path(file)
            has_code = any(not item.is_test for item in root.children[1:])
            if path is not None and has_code:
                modules.update(_with_inline_modules(path, Module(file, root)))
        for_tests = [
            (*path, item.name)
            for path, module in modules.items()
            for item in module.item.children
            if item.is_test and item.kind == "mod_item"
        ]
        return {
            path: module
            for path, module in modules.items()
            if not any(path[: len(start)] == start for start in for_tests)
        }

    def _module_path(self, file: str) -> ItemPath | None:
        """Return `None` for a file that is not part of this target."""
        if file == self._root:
            return ()
        if not PurePosixPath(file).is_relative_to(self.folder):
            return None
        parts = PurePosixPath(file).relative_to(self.folder).with_suffix("").parts
        if parts in (("lib",), ("main",)) or parts[0] == "bin":
            return None
        return parts[:-1] if parts[-1] == "mod" else parts


def _with_inline_modules(path: ItemPath, module: Module) -> Iterator[tuple[ItemPath, Module]]:
    yield path, module
    for item in module.item.children:
        if item.kind == "mod_item" and item.children and not item.is_test:
            yield from _with_inline_modules((*path, item.name), Module(module.file, item))
