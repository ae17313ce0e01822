"""Finding where a patch has moved the items of a crate: to other files, or to other modules."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from envbuilder.languages.rust.in_image.imports import ItemPath, starts_with
from envbuilder.languages.rust.in_image.inline_tests import with_final_newline
from envbuilder.languages.rust.in_image.item import Item
from envbuilder.languages.rust.in_image.outline import parse


class ChangedModule(NamedTuple):
    """A changed file, or an inline module in one, that is not only for tests."""

    file: str
    scope: Item

    @property
    def items(self) -> list[Item]:
        return self.scope.children

    def definitions(self) -> dict[str, Item]:
        """Return the items and methods that it defines, by name. Tests are left out."""
        definitions = {}
        for item in self.items:
            if holds_tests(item):
                continue
            members = item.children if item.kind == "impl_item" else [item]
            definitions.update({member.name: member for member in members if member.name})
        return definitions

    def test_names(self) -> set[str]:
        names: set[str] = set()
        for item in filter(holds_tests, self.items):
            names.update(test.name for test in [item, *item.descendants()] if test.runs_as_test)
        return names


def holds_tests(item: Item) -> bool:
    """Return whether an item is a test or a module of tests, and not just a helper of theirs."""
    if not item.is_test:
        return False
    return any(inner.runs_as_test or inner.is_macro_call for inner in [item, *item.descendants()])


class CodeMoves:
    """The changed modules of one target, before and after a patch, each under its module path.

    `root` is the target's root file. `before` and `after` give the text of each changed file.
    """

    def __init__(self, root: str, before: Mapping[str, str], after: Mapping[str, str]) -> None:
        self._root = root
        self.folder = PurePosixPath(root).parent
        self.outlines = _outlines(after)
        """The patched files."""
        self.before = self._modules(_outlines(before))
        self.after = self._modules(self.outlines)
        self._old_definitions = {path: module.definitions() for path, module in self.before.items()}
        self._new_definitions = {path: module.definitions() for path, module in self.after.items()}
        self._old_tests = {path: module.test_names() for path, module in self.before.items()}
        self._new_tests = {path: module.test_names() for path, module in self.after.items()}
        self._receivers = {path: self._rank_receivers(path) for path in self.before}

    def moved_anything(self) -> bool:
        for path, module in self.before.items():
            if self._receivers[path]:
                return True
            if path in self.after and self.after[path].file != module.file:
                return True
        return False

    def successors(self, origin: ItemPath) -> list[ItemPath]:
        """Return the modules that hold a module's code now: itself first, if it is still there."""
        receivers = self._receivers.get(origin, [])
        if origin in self.after:
            return [origin, *receivers]
        return receivers

    def new_module_of(self, origin: ItemPath, name: str) -> ItemPath | None:
        """Return the module that now defines what `origin` used to define under this name."""
        if name in self._old_definitions.get(origin, {}):
            for module in self.successors(origin):
                if self.defines(module, name):
                    return module
        return None

    def defines(self, module: ItemPath, name: str) -> bool:
        """Return whether a module defines a name after the patch."""
        return name in self._new_definitions.get(module, {})

    def destination_of_test(self, origin: ItemPath, name: str, words: Collection[str]) -> ItemPath:
        """Return the module where the patch has put a test, or else the code that it mentions.

        Private items count most, as no other module can see them.
        """
        successors = self.successors(origin)
        for module in successors:
            had_its_own = module != origin and name in self._old_tests.get(module, ())
            if name in self._new_tests[module] and not had_its_own:
                return module
        mentions: Counter[ItemPath] = Counter()
        private_mentions: Counter[ItemPath] = Counter()
        for word in words:
            definer = self.new_module_of(origin, word)
            if definer is not None:
                mentions[definer] += 1
                if not self._new_definitions[definer][word].is_public:
                    private_mentions[definer] += 1
        return max(successors, key=lambda module: (private_mentions[module], mentions[module]))

    def _rank_receivers(self, origin: ItemPath) -> list[ItemPath]:
        """Return the other modules that gained what this one lost. The first gained most."""
        lost = self._old_definitions[origin].keys() - self._new_definitions.get(origin, {}).keys()
        lost |= self._old_tests[origin] - self._new_tests.get(origin, set())
        gains: Counter[ItemPath] = Counter()
        for module in sorted(self.after):
            had = self._old_definitions.get(module, {}).keys() | self._old_tests.get(module, set())
            has = self._new_definitions[module].keys() | self._new_tests[module]
            gained = lost & (has - had)
            if gained:
                gains[module] = len(gained)
        return [module for module, _ in gains.most_common()]

    def _modules(self, outlines: Mapping[str, Item]) -> dict[ItemPath, ChangedModule]:
        modules: dict[ItemPath, ChangedModule] = {}
        for file, root in sorted(outlines.items()):
            path = self._module_path(file)
            has_code = any(not item.is_test for item in root.children[1:])
            if path is not None and has_code:
                modules.update(_with_inline_modules(path, ChangedModule(file, root)))
        return _without_test_modules(modules)

    def _module_path(self, file: str) -> ItemPath | None:
        """Return a file's module path, or `None` if the file is not part of this target."""
        if file == self._root:
            return ()
        if not PurePosixPath(file).is_relative_to(self.folder):
            return None
        parts = PurePosixPath(file).relative_to(self.folder).with_suffix("").parts
        if parts in (("lib",), ("main",)) or parts[0] == "bin":
            return None
        if parts[-1] == "mod":
            return parts[:-1]
        return parts


def _outlines(texts: Mapping[str, str]) -> dict[str, Item]:
    return {file: parse(file, with_final_newline(text)) for file, text in texts.items() if text}


def _with_inline_modules(
    path: ItemPath, module: ChangedModule
) -> Iterator[tuple[ItemPath, ChangedModule]]:
    yield path, module
    for item in module.items:
        if item.is_module and item.children and not item.is_test:
            yield from _with_inline_modules((*path, item.name), ChangedModule(module.file, item))


def _without_test_modules(modules: dict[ItemPath, ChangedModule]) -> dict[ItemPath, ChangedModule]:
    """Leave out the modules that another declares only for tests, and those below them."""
    test_modules = []
    for path, module in modules.items():
        for item in module.items:
            if item.is_test and item.is_module:
                test_modules.append((*path, item.name))
    return {
        path: module
        for path, module in modules.items()
        if not any(starts_with(path, test_module) for test_module in test_modules)
    }
