"""Rewriting the paths and imports of a test module, so that they lead to the moved code."""

from __future__ import annotations

import re
from collections.abc import Collection

from envbuilder.languages.rust.in_image.imports import Import, ItemPath, imports_among, starts_with
from envbuilder.languages.rust.in_image.item import Item
from envbuilder.languages.rust.in_image.moves import CodeMoves

_PATH_IN_CRATE = re.compile(r"(?<![\w:$])(?:crate|super)(?:::\w+)+")
_USE_SUPER = Import(("super", "*"), "*")
_NAMELESS = ("*", "_")
_NAMESPACES = ("mod_item", "enum_item")


class PathRewriter:
    """Corrects tests that move from a child of the module `origin` to a child of `destination`."""

    def __init__(self, moves: CodeMoves, origin: ItemPath, destination: ItemPath) -> None:
        self._moves = moves
        self._origin = origin
        self._destination = destination
        self._old_imports = imports_among(moves.before[origin].items)

    def rewrite_code(self, code: str, written_in: ItemPath) -> str:
        """Return code of the module `written_in`, with its paths within the crate corrected."""

        def rewrite(match: re.Match[str]) -> str:
            target = self._absolute(tuple(match[0].split("::")), written_in) or ()
            if self._leads_through_old_import(target):
                return "::".join(("self", *target[len(self._origin) :]))
            new_path = self._new_path(target)
            if new_path:
                return "::".join(new_path)
            return match[0]

        return _PATH_IN_CRATE.sub(rewrite, code)

    def rewrite_imports(
        self, items: list[Item], written_in: ItemPath, words: Collection[str]
    ) -> str:
        """Return the `use` declarations for a test module that now mentions only `words`."""
        imports = [_USE_SUPER]
        for use in imports_among(items):
            imports += self._rewrite_import(use, written_in, words)
        taken = {item.name for item in items} | {use.name for use in imports}
        for use in self._lost_imports():
            if use.name in _NAMELESS or use.name not in taken:
                imports += self._rewrite_import(use, self._origin, words)
        for word in sorted(words):
            module = self._moves.new_module_of(self._origin, word)
            if module is not None and module != self._destination and word not in taken:
                imports.append(Import((*self._relative(module), "*"), "*"))
        return "".join(use.text for use in dict.fromkeys(imports))

    def _lost_imports(self) -> list[Import]:
        """Return the imports that `use super::*` gave the tests, and no longer does."""
        present = imports_among(self._moves.after[self._destination].items)
        names = {use.name for use in present if use.name not in _NAMELESS}
        return [
            use
            for use in self._old_imports
            if use.name not in names and not self._moves.defines(self._destination, use.name)
        ]

    def _rewrite_import(
        self, use: Import, written_in: ItemPath, words: Collection[str]
    ) -> list[Import]:
        """Return what replaces an import.

        An unused import from the crate itself is dropped, as its item may be private now.
        """
        target = self._absolute(use.path, written_in)
        if target is None:
            return [use]
        module = target[:-1]
        if use.name == "*" and module in self._moves.before:
            if module == self._origin:
                successors = [self._destination]
            else:
                successors = self._moves.successors(module)
            return [use._replace(path=(*self._relative(path), "*")) for path in successors]
        may_be_trait = use.name[0].isupper() and module != self._origin
        if use.name not in _NAMELESS and use.name not in words and not may_be_trait:
            return []
        if target == (*self._origin, use.name) and self._leads_through_old_import(target):
            return []  # The tests get it with the origin's other imports.
        return [use._replace(path=self._new_path(target) or self._relative(target))]

    def _leads_through_old_import(self, target: ItemPath) -> bool:
        return any(starts_with(target, (*self._origin, use.name)) for use in self._old_imports)

    def _new_path(self, target: ItemPath) -> ItemPath | None:
        """Return a path's replacement, if it leads through an item of a changed module."""
        min_depth = len(self._origin) if starts_with(target, self._origin) else 0
        for depth in reversed(range(min_depth, len(target))):
            module = self._moves.new_module_of(target[:depth], target[depth])
            if module is not None:
                return self._relative(module + target[depth:])
        return None

    def _absolute(self, path: ItemPath, written_in: ItemPath) -> ItemPath | None:
        """Return a path as seen from the crate's root, or `None` if it leads to another crate."""
        if path[0] == "crate":
            return path[1:]
        if path[0] == "super":
            steps_up = path.count("super")
            return written_in[: max(0, len(written_in) - steps_up)] + path[steps_up:]
        if written_in == self._origin:
            if path[0] == "self":
                return written_in + path[1:]
            items = self._moves.before[written_in].items
            if any(item.name == path[0] and item.kind in _NAMESPACES for item in items):
                return written_in + path
        return None

    def _relative(self, target: ItemPath) -> ItemPath:
        """Return a path as seen from the moved tests. Rust before 1.30 has no `crate::`."""
        common = self._destination
        while not starts_with(target, common):
            common = common[:-1]
        steps_up = len(self._destination) - len(common) + 1
        return ("super",) * steps_up + target[len(common) :]
