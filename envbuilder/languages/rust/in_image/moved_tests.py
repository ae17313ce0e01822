"""Putting graded unit tests beside the code that a patch has moved, and finding them there.

The tests are always the task's own. The patch decides only where they are compiled.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from envbuilder.languages.rust.in_image.imports import ItemPath, starts_with
from envbuilder.languages.rust.in_image.item import Item, without_number, words_in
from envbuilder.languages.rust.in_image.moved_paths import PathRewriter
from envbuilder.languages.rust.in_image.moves import CodeMoves, holds_tests

_PATH_ATTRIBUTE = re.compile(r'#\[\s*path\s*=\s*"([^"]+)"\s*\]')
_RELATIVE_INCLUDE = re.compile(r'\b(include(?:_str|_bytes)?!\s*\(\s*")(?!/)')


class MovedTests:
    """Rewrites a target's changed files, so that each graded test lies beside its code."""

    def __init__(self, moves: CodeMoves, graded: Collection[str], checkout: Path) -> None:
        self._moves = moves
        self._graded = [tuple(name.split("::")) for name in graded]
        self._checkout = checkout
        self._moved_modules: list[tuple[ItemPath, ItemPath]] = []
        """The old and the new path of each test module that has been placed."""

    def relocate(self) -> dict[str, str]:
        """Replace the patch's tests by the graded ones, and return the new text of each file.

        This changes the outlines in `moves`, so call it once.
        """
        moves = self._moves
        for module in moves.after.values():
            module.items[:] = [item for item in module.items if not holds_tests(item)]
        # A module that stays goes first, so that its tests keep their module's name.
        for origin in sorted(moves.before, key=lambda path: path not in moves.after):
            if moves.successors(origin):
                self._place_tests_of(origin)
        return {module.file: moves.outlines[module.file].text for module in moves.after.values()}

    def new_name(self, name: str, listed: Collection[str]) -> str:
        """Return what a graded test is called after `relocate`, among the target's listed tests."""
        path = tuple(name.split("::"))
        for old, new in self._moved_modules:
            new_name = "::".join(new + path[len(old) :])
            if starts_with(path, old) and new_name in listed:
                return new_name
        return name

    def _place_tests_of(self, origin: ItemPath) -> None:
        bare_tests = []
        for item in self._moves.before[origin].items:
            if holds_tests(item) and item.is_module:
                self._place_module(origin, (*origin, item.name), item)
            elif holds_tests(item):
                bare_tests.append(item)
            elif item.is_test and item.name:
                self._place_helper(origin, item)
        # Tests that lay in no module of their own get one.
        empty_head = Item("")
        module = Item("", name="tests", children=[empty_head, *bare_tests])
        self._place_module(origin, origin, module)

    def _place_module(self, origin: ItemPath, old_path: ItemPath, module: Item) -> None:
        """Copy a test module to each destination of its tests, with just the helpers they need."""
        head, *items = module.children
        helpers = [item for item in items if not _may_run_as_test(item)]
        attributes = "".join(f"{text}\n" for text in module.attributes if not text.startswith("#!"))
        for destination, tests in self._by_destination(origin, old_path, items, helpers).items():
            needed = {id(item) for item in _with_helpers(tests, helpers)}
            kept = [item for item in items if id(item) in needed]
            rewriter = PathRewriter(self._moves, origin, destination)
            imports = rewriter.rewrite_imports(items, old_path, _words(kept))
            code = rewriter.rewrite_code("".join(item.text for item in kept), old_path)
            code = self._with_absolute_includes(code, origin)
            name = self._unused_name(destination, module.name)
            content = f"{head.text}\n{imports}{code}"
            text = f"{attributes}#[cfg(test)]\npub(crate) mod {name} {{\n{content}\n}}\n"
            self._moves.after[destination].items.append(Item("", name=name, body=text))
            self._moved_modules.append((old_path, (*destination, name)))

    def _by_destination(
        self, origin: ItemPath, old_path: ItemPath, items: list[Item], helpers: list[Item]
    ) -> dict[ItemPath, list[Item]]:
        """Group a test module's graded tests and public helpers by the module that they go to."""
        graded = {test[len(old_path)] for test in self._graded if starts_with(test[:-1], old_path)}
        groups: dict[ItemPath, list[Item]] = {}
        for test in filter(_may_run_as_test, items):
            if test.name in graded or (graded and test.is_macro_call):
                words = _words(_with_helpers([test], helpers))
                destination = self._moves.destination_of_test(origin, test.name, words)
                groups.setdefault(destination, []).append(test)
        public_helpers = [helper for helper in helpers if helper.is_public]
        if public_helpers:
            groups.setdefault(self._moves.successors(origin)[0], []).extend(public_helpers)
        return groups

    def _place_helper(self, origin: ItemPath, helper: Item) -> None:
        """Put a helper, or a `mod tests;`, in place of the patch's version of it."""
        destination, index = self._position_for_helper(origin, helper)
        text = helper.text
        if helper.declares_module_file:
            if destination != origin:
                file = self._module_file(origin, helper)
                text = f'#[path = "{file}"]\n' + _PATH_ATTRIBUTE.sub("", text)
            self._moved_modules.append(((*origin, helper.name), (*destination, helper.name)))
        text = self._with_absolute_includes(text, origin)
        items = self._moves.after[destination].items
        items[index : index + 1] = [Item("", name=helper.name, body=text)]

    def _position_for_helper(self, origin: ItemPath, helper: Item) -> tuple[ItemPath, int]:
        """Return the module and index of the patch's version of a helper, or else of a new item."""
        for destination in self._moves.successors(origin):
            for index, item in enumerate(self._moves.after[destination].items):
                if item.is_test and without_number(item.key) == without_number(helper.key):
                    return destination, index
        destination = self._moves.destination_of_test(origin, helper.name, _words([helper]))
        return destination, len(self._moves.after[destination].items)

    def _module_file(self, origin: ItemPath, declaration: Item) -> Path:
        """Return the file that a `mod name;` led to in its old place."""
        explicit_path = _PATH_ATTRIBUTE.search(declaration.text)
        if explicit_path:
            return self._old_folder(origin) / explicit_path[1]
        folder = self._checkout.joinpath(self._moves.folder, *origin, declaration.name)
        if (folder / "mod.rs").is_file():
            return folder / "mod.rs"
        return folder.with_suffix(".rs")

    def _with_absolute_includes(self, code: str, origin: ItemPath) -> str:
        """Make the paths of `include_str!` absolute, as they are relative to the code's file."""
        folder = self._old_folder(origin)
        return _RELATIVE_INCLUDE.sub(lambda match: f"{match[1]}{folder}/", code)

    def _old_folder(self, origin: ItemPath) -> Path:
        return self._checkout / posixpath.dirname(self._moves.before[origin].file)

    def _unused_name(self, module: ItemPath, name: str) -> str:
        taken = {item.name for item in self._moves.after[module].items}
        while name in taken:
            name += "_moved"
        return name


def _may_run_as_test(item: Item) -> bool:
    """Return whether an item of a test module is a test or may hold some.

    Any macro may define one, except those that define statics.
    """
    if item.is_macro_call:
        return not re.search(r"(?<!')\bstatic\b", item.body)
    return any(inner.runs_as_test for inner in [item, *item.descendants()])


def _with_helpers(tests: list[Item], helpers: list[Item]) -> list[Item]:
    """Return the tests and the helpers that they need, directly or through other helpers."""
    needed = list(tests)
    unused = [helper for helper in helpers if helper.kind != "use_declaration"]
    while True:
        words = _words(needed)
        newly_needed = [helper for helper in unused if _is_needed(helper, words)]
        if not newly_needed:
            return needed
        needed += newly_needed
        unused = [helper for helper in unused if not _is_needed(helper, words)]


def _is_needed(helper: Item, words: set[str]) -> bool:
    """Return whether code with these words needs a helper. A trait can be used and not be named."""
    if helper.kind in ("trait_item", "extern_crate_declaration") or not helper.name:
        return True
    if helper.kind == "impl_item" and any(method.name in words for method in helper.children):
        return True
    return helper.name in words


def _words(items: Iterable[Item]) -> set[str]:
    return {word for item in items for word in words_in(item.text)}
