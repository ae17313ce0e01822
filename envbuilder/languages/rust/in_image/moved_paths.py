"""Rewriting the paths and imports of a module of tests, so that they lead to the moved code."""

from __future__ import annotations

import re
from collections.abc import Collection

from envbuilder.languages.rust.in_image.imports import Import, ItemPath, imports_among
from envbuilder.languages.rust.in_image.moves import Moves
from envbuilder.languages.rust.in_image.outline import Item

_PATH_IN_THE_CRATE = re.compile(r"(?<![\w:$])(?:crate|super)(?:::\w+)+")
_GLOB_OF_THE_PARENT = Import(("super", "*"), "*")
_NAMESPACES = ("mod_item", "enum_item")


class Redirection:
    """For tests that were written in a child of `origin`, and now lie in a child of `place`."""

    def __init__(self, moves: Moves, origin: ItemPath, place: ItemPath) -> None:
        self._moves = moves
        self._origin = origin
        self._place = place
        self._old_imports = imports_among(moves.before[origin].item.children)

    def code(self, text: str, written_in: ItemPath) -> str:
        """Return code of the module `written_in`, with its paths corrected."""

        def corrected(found: re.Match[str]) -> str:
            target = self._absolute(tuple(found[0].split("::")), written_in) or ()
            if self._is_through_an_old_import(target):
                return "::".join(("self", *target[len(self._origin) :]))
            path = self._new_path(target)
            return "::".join(path) if path else found[0]

        return _PATH_IN_THE_CRATE.sub(corrected, text)

    def imports(self, items: list[Item], written_in: ItemPath, words: Collection[str]) -> str:
        """Return the `use` declarations for a module of tests that now mentions only `words`."""
        own = imports_among(items)
        chosen = [_GLOB_OF_THE_PARENT]
        for each in own:
            chosen += self._corrected(each, written_in, words)
        taken = {item.name for item in items} | {each.name for each in chosen}
        for each in self._lost_imports():
            if each.name in ("*", "_") or each.name not in taken:
                chosen += self._corrected(each, self._origin, words)
        for word in sorted(words):
            module = self._moves.place_of(self._origin, word)
            if module is not None and module != self._place and word not in taken:
                chosen.append(Import((*self._spelled(module), "*"), "*"))
        return "".join(each.text for each in dict.fromkeys(chosen))

    def _lost_imports(self) -> list[Import]:
        """Return the imports that `use super::*` gave the tests, and no longer does."""
        present = imports_among(self._moves.after[self._place].item.children)
        names = {each.name for each in present} - {"*", "_"}
        return [
            each
            for each in self._old_imports
            if each.name not in names and not self._moves.defines(self._place, each.name)
        ]

    def _corrected(
        self, each: Import, written_in: ItemPath, words: Collection[str]
    ) -> list[Import]:
        """An import of the crate's own is dropped unless it is used: it may be private now."""
        target = self._absolute(each.path, written_in)
        if target is None:
            return [each]
        module = target[:-1]
        if each.name == "*" and module in self._moves.before:
            heirs = [self._place] if module == self._origin else self._moves.heirs(module)
            return [each._replace(path=(*self._spelled(heir), "*")) for heir in heirs]
        may_be_a_trait = each.name == "_" or (each.name[0].isupper() and module != self._origin)
        if each.name != "*" and each.name not in words and not may_be_a_trait:
            return []
        if target == (*self._origin, each.name) and self._is_through_an_old_import(target):
            return []  # The tests get it with the origin's other imports.
        return [each._replace(path=self._new_path(target) or self._spelled(target))]

    def _is_through_an_old_import(self, target: ItemPath) -> bool:
        start = target[: len(self._origin) + 1]
        return any(start == (*self._origin, each.name) for each in self._old_imports)

    def _new_path(self, target: ItemPath) -> ItemPath | None:
        """Return `None` unless the path leads through an item of a changed module."""
        is_below_the_origin = target[: len(self._origin)] == self._origin
        for depth in reversed(range(len(self._origin) if is_below_the_origin else 0, len(target))):
            module = self._moves.place_of(target[:depth], target[depth])
            if module is not None:
                return self._spelled(module + target[depth:])
        return None

    def _absolute(self, path: ItemPath, written_in: ItemPath) -> ItemPath | None:
        """Return a path as from the crate's root, or `None` if it leads to another crate."""
        if path[0] == "crate":
            return path[1:]
        if path[0] == "super":
            steps_up = path.count("super")
            return written_in[: max(0, len(written_in) - steps_up)] + path[steps_up:]
        if written_in == self._origin:
            if path[0] == "self":
                return written_in + path[1:]
            children = self._moves.before[written_in].item.children
            if any(item.name == path[0] and item.kind in _NAMESPACES for item in children):
                return written_in + path
        return None

    def _spelled(self, target: ItemPath) -> ItemPath:
        """Return how the moved tests name a path. Rust before 1.30 has no `crate::`."""
        shared = 0
        while shared < len(self._place) and self._place[: shared + 1] == target[: shared + 1]:
            shared += 1
        return ("super",) * (len(self._place) - shared + 1) + target[shared:]
