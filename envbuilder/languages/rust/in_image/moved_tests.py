"""Putting graded unit tests beside the code that a patch has moved, and finding them there.

The tests are always the task's own. The patch decides only where they are compiled.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from envbuilder.languages.rust.in_image.imports import ItemPath
from envbuilder.languages.rust.in_image.moved_paths import Redirection
from envbuilder.languages.rust.in_image.moves import Moves, holds_tests
from envbuilder.languages.rust.in_image.outline import Item

_PATH_ATTRIBUTE = re.compile(r'#\[\s*path\s*=\s*"([^"]+)"\s*\]')
_INCLUDED_FILE = re.compile(r'\b(include(?:_str|_bytes)?!\s*\(\s*")(?!/)')


class MovedTests:
    """The changed files of a target, with each of the `graded` tests beside its code."""

    def __init__(self, moves: Moves, graded: Collection[str], checkout: Path) -> None:
        self._moves = moves
        self._graded = [tuple(name.split("::")) for name in graded]
        self._checkout = checkout
        self._new_paths: list[tuple[ItemPath, ItemPath]] = []
        for module in moves.after.values():
            module.item.children = [i for i in module.item.children if not holds_tests(i)]
        # A module that stays keeps its name, so it chooses before those that arrive.
        for origin in sorted(moves.before, key=lambda path: path not in moves.after):
            if moves.heirs(origin):
                self._place_tests_of(origin)

    def texts(self) -> dict[str, str]:
        files = {module.file for module in self._moves.after.values()}
        return {file: self._moves.files[file].text for file in files}

    def new_name(self, name: str, listed: Collection[str]) -> str:
        """Return what a graded test is called now, among the tests that the target lists."""
        path = tuple(name.split("::"))
        for old, new in self._new_paths:
            candidate = "::".join(new + path[len(old) :])
            if path[: len(old)] == old and candidate in listed:
                return candidate
        return name

    def _place_tests_of(self, origin: ItemPath) -> None:
        loose = []
        for item in self._moves.before[origin].item.children:
            if holds_tests(item) and item.kind == "mod_item":
                self._place_module(origin, (*origin, item.name), item)
            elif holds_tests(item):
                loose.append(item)
            elif item.is_test and item.name:
                self._place_helper(origin, item)
        self._place_module(origin, origin, Item("", name="tests", children=[Item(""), *loose]))

    def _place_module(self, origin: ItemPath, path: ItemPath, module: Item) -> None:
        """Copy a module of tests to each place that needs some of them, with just their helpers."""
        graded = {test[len(path)] for test in self._graded if test[:-1][: len(path)] == path}
        items = module.children[1:]
        helpers = [item for item in items if not _may_run(item)]
        groups: dict[ItemPath, list[Item]] = {}
        for test in filter(_may_run, items):
            if test.name in graded or (graded and test.kind == "macro_invocation"):
                words = _words(_with_helpers([test], helpers))
                place = self._moves.place_for_test(origin, test.name, words)
                groups.setdefault(place, []).append(test)
        if shared := [helper for helper in helpers if helper.is_public]:
            groups.setdefault(self._moves.heirs(origin)[0], []).extend(shared)
        for place, tests in groups.items():
            needed = {id(item) for item in _with_helpers(tests, helpers)}
            kept = [item for item in items if id(item) in needed]
            redirection = Redirection(self._moves, origin, place)
            imports = redirection.imports(items, path, _words(kept))
            code = redirection.code("".join(item.text for item in kept), path)
            code = self._with_included_files(code, origin)
            name = self._free_name(place, module.name)
            opening = "".join(f"{a}\n" for a in module.attributes if not a.startswith("#!"))
            head = module.children[0].text
            text = f"{opening}#[cfg(test)]\npub(crate) mod {name} {{\n{head}\n{imports}{code}\n}}\n"
            self._moves.after[place].item.children.append(Item("", name=name, body=text))
            self._new_paths.append((path, (*place, name)))

    def _place_helper(self, origin: ItemPath, helper: Item) -> None:
        """Put a helper, or a `mod tests;`, in place of the patch's version of it."""
        place, items, index = self._find_helper(origin, helper)
        text = helper.text
        if helper.kind == "mod_item" and not helper.children:
            if place != origin:
                file = self._file_of(origin, helper)
                text = f'#[path = "{file}"]\n' + _PATH_ATTRIBUTE.sub("", text)
            self._new_paths.append(((*origin, helper.name), (*place, helper.name)))
        text = self._with_included_files(text, origin)
        items[index : index + 1] = [Item("", name=helper.name, body=text)]

    def _find_helper(self, origin: ItemPath, helper: Item) -> tuple[ItemPath, list[Item], int]:
        """Return the module for a helper, that module's items, and the helper's index in them."""
        for place in self._moves.heirs(origin):
            items = self._moves.after[place].item.children
            for index, item in enumerate(items):
                if item.is_test and _unnumbered(item.key) == _unnumbered(helper.key):
                    return place, items, index
        place = self._moves.place_for_test(origin, helper.name, _words([helper]))
        items = self._moves.after[place].item.children
        return place, items, len(items)

    def _file_of(self, origin: ItemPath, declaration: Item) -> Path:
        if named := _PATH_ATTRIBUTE.search(declaration.text):
            return self._folder_of(origin) / named[1]
        stem = self._checkout.joinpath(self._moves.folder, *origin, declaration.name)
        return stem / "mod.rs" if (stem / "mod.rs").is_file() else stem.with_suffix(".rs")

    def _with_included_files(self, code: str, origin: ItemPath) -> str:
        """`include_str!` starts from the file that it is written in."""
        return _INCLUDED_FILE.sub(lambda found: f"{found[1]}{self._folder_of(origin)}/", code)

    def _folder_of(self, origin: ItemPath) -> Path:
        return self._checkout / posixpath.dirname(self._moves.before[origin].file)

    def _free_name(self, place: ItemPath, name: str) -> str:
        taken = {item.name for item in self._moves.after[place].item.children}
        while name in taken:
            name += "_moved"
        return name


def _may_run(item: Item) -> bool:
    """Whether an item of a test module is a test or may hold some. Any macro may define one."""
    if item.kind == "macro_invocation":
        return not re.search(r"(?<!')\bstatic\b", item.body)
    return any(each.runs_as_test for each in [item, *(chain[-1] for chain in item.walk())])


def _with_helpers(tests: list[Item], helpers: list[Item]) -> list[Item]:
    """Return the tests and the helpers that they need, directly or through other helpers."""
    needed = list(tests)
    waiting = [helper for helper in helpers if helper.kind != "use_declaration"]
    while True:
        words = _words(needed)
        found = [helper for helper in waiting if _is_needed(helper, words)]
        if not found:
            return needed
        needed += found
        waiting = [helper for helper in waiting if not _is_needed(helper, words)]


def _is_needed(helper: Item, words: set[str]) -> bool:
    """Whether code with these words needs a helper. A trait can be used without being named."""
    if helper.kind in ("trait_item", "extern_crate_declaration") or not helper.name:
        return True
    methods = {child.name for child in helper.children if helper.kind == "impl_item"}
    return helper.name in words or not methods.isdisjoint(words)


def _words(items: Iterable[Item]) -> set[str]:
    return {word for item in items for word in re.findall(r"\w+", item.text)}


def _unnumbered(key: str) -> str:
    return key.rpartition(" ")[0]
