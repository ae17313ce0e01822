"""Which package a Rust file belongs to, and which module it is in each target."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from bugquarry.git import Tree
from bugquarry.paths import join
from envbuilder.languages.rust import cargo
from envbuilder.languages.rust.cargo import Package, Target
from envbuilder.languages.rust.in_image.cfg import only_in_tests
from envbuilder.languages.rust.in_image.item import Item, ItemChain, attributes_of, names_of
from envbuilder.languages.rust.in_image.outline import parse

TEST_FOLDER = re.compile(r"(?:^|/)(tests|benches|test[_-]?data|fixtures|proptest-regressions)/")
_PATH_ATTRIBUTE = re.compile(r'#\[\s*path\s*=\s*"([^"]+)"')
_DECLARATION_IN_MACRO = re.compile(r"(#\[cfg\(test\)\])?\s*mod (\w+);")


class RustModule(NamedTuple):
    """A file's place in a target."""

    target: Target
    path: list[str]
    attributes: list[str]
    """Those of the `mod` declarations that lead to it."""

    @property
    def is_test(self) -> bool:
        return self.target.kind == "test" or only_in_tests(self.attributes)

    def test_name(self, *inner: str) -> str:
        """Return the full name of a test in it or, with no argument, those names' prefix."""
        return "::".join([self.target.label, *self.path, *inner])


class _ModuleFile(NamedTuple):
    path: str
    child_folder: str
    """Where the files of its `mod` declarations lie."""
    module: RustModule


@lru_cache(maxsize=64)
def outline(text: str) -> Item:
    """Return the outline of Rust source. It is cached, so the caller must not change it."""
    return parse("lib.rs", text)


def owning_package(tree: Tree, path: str) -> Package | None:
    """Return the package that a file belongs to.

    A crate in another package's test folder, and not in its workspace, is only that package's data.
    """
    package = cargo.package_of(tree, path)
    if not package:
        return None
    test_folder = TEST_FOLDER.search(f"{package.folder}/")
    if test_folder:
        outer = cargo.package_of(tree, package.folder[: test_folder.end(1)])
        if outer and cargo.workspace_of(tree, outer) != cargo.workspace_of(tree, package):
            return outer
    return package


def modules(tree: Tree, package: Package, path: str) -> list[RustModule]:
    """Return a file's place in each target that compiles it.

    Where the `mod` declarations cannot be followed, this guesses from the file's path.
    """
    if not path.endswith(".rs"):
        return []
    declared = declared_modules(tree, package, path)
    if declared:
        return declared
    for target in cargo.targets(tree, package):
        folder = posixpath.dirname(target.root_file) + "/"
        if target.kind != "test" and path.startswith(folder):
            relative = path.removeprefix(folder).removesuffix(".rs").removesuffix("/mod")
            return [RustModule(target, relative.split("/"), [])]
    return []


def declared_modules(tree: Tree, package: Package, path: str) -> list[RustModule]:
    """Return a file's place in each target whose `mod` declarations lead to it."""
    found = [_find_module(tree, target, path) for target in cargo.targets(tree, package)]
    return [module for module in found if module]


def _find_module(tree: Tree, target: Target, wanted: str) -> RustModule | None:
    """Follow `mod` declarations from the target's root, as far as they lead towards the file."""
    root_folder = posixpath.dirname(target.root_file)
    pending = [_ModuleFile(target.root_file, root_folder, RustModule(target, [], []))]
    seen = set()
    while pending:
        file = pending.pop()
        if file.path in seen or file.path not in tree:
            continue
        seen.add(file.path)
        root = outline(tree.read(file.path))
        module = file.module._replace(attributes=file.module.attributes + root.attributes)
        if file.path == wanted:
            return module
        for chain in _module_declarations(root):
            pending += _possible_files(file._replace(module=module), chain, wanted)
    return None


def _possible_files(parent: _ModuleFile, declaration: ItemChain, wanted: str) -> list[_ModuleFile]:
    """Return the files that a `mod name;` may stand for, if they could lead to the wanted one."""
    names = names_of(declaration)
    attributes = parent.module.attributes + attributes_of(declaration)
    module = RustModule(parent.module.target, parent.module.path + names, attributes)
    stem = join(parent.child_folder, "/".join(names))
    explicit = _PATH_ATTRIBUTE.search(" ".join(declaration[-1].attributes))
    if explicit:
        is_nested = len(declaration) > 1
        folder = posixpath.dirname(stem if is_nested else parent.path)
        path = cargo.resolve_path(folder, explicit[1]) or ""
        return [_ModuleFile(path, posixpath.dirname(path), module)]
    if wanted.startswith(stem):  # With no slash, as `a.rs` may also lead to `a_tests.rs`.
        return [_ModuleFile(path, stem, module) for path in (f"{stem}.rs", f"{stem}/mod.rs")]
    return []


def _module_declarations(root: Item) -> Iterator[ItemChain]:
    """Yield each `mod name;`, also those inside a macro's braces."""
    for chain in root.walk():
        item = chain[-1]
        if item.declares_module_file:
            yield chain
        elif item.is_macro_call:
            for attribute, name in _DECLARATION_IN_MACRO.findall(item.body):
                yield (*chain, Item(name, name=name, attributes=[attribute]))
