"""Where things lie in a Rust repository: the packages, and the modules of each target."""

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
from envbuilder.languages.rust.in_image.outline import Item, parse, path_of

TEST_FOLDER = re.compile(r"(?:^|/)(tests|benches|test[_-]?data|fixtures|proptest-regressions)/")


class Module(NamedTuple):
    """A file's place in a target."""

    target: Target
    path: list[str]
    attributes: list[str]
    """Those of the `mod` declarations that lead to it."""

    @property
    def is_test(self) -> bool:
        return self.target.kind == "test" or only_in_tests(self.attributes)

    def name(self, *inner: str) -> str:
        return "::".join([self.target.label, *self.path, *inner])


@lru_cache(maxsize=64)
def outline(text: str) -> Item:
    """Shared, so not to be changed."""
    return parse("lib.rs", text)


def owner(tree: Tree, path: str) -> Package | None:
    """The package of a file. A crate inside a tests folder, and in no workspace, is only data."""
    package = cargo.package_of(tree, path)
    if package and (tests := TEST_FOLDER.search(f"{package.folder}/")):
        outer = cargo.package_of(tree, package.folder[: tests.end(1)])
        if outer and cargo.workspace_of(tree, outer) != cargo.workspace_of(tree, package):
            return outer
    return package


def modules(tree: Tree, package: Package, path: str) -> list[Module]:
    """Each target that compiles this file."""
    if not path.endswith(".rs"):
        return []
    if found := declared(tree, package, path):
        return found
    # Where we cannot follow the declarations, its path is all that we have to go by.
    for target in cargo.targets(tree, package):
        folder = posixpath.dirname(target.root) + "/"
        if target.kind != "test" and path.startswith(folder):
            inner = path.removeprefix(folder).removesuffix(".rs").removesuffix("/mod")
            return [Module(target, inner.split("/"), [])]
    return []


def declared(tree: Tree, package: Package, path: str) -> list[Module]:
    """Return the file's place in each target whose `mod` declarations lead to it."""
    return [
        found for target in cargo.targets(tree, package) if (found := _find(tree, target, path))
    ]


def _find(tree: Tree, target: Target, wanted: str) -> Module | None:
    """Follow `mod` declarations from the target's root, as far as they lead towards the file."""
    waiting = [(target.root, posixpath.dirname(target.root), Module(target, [], []))]
    seen = set()
    while waiting:
        file, folder, module = waiting.pop()
        if file in seen or file not in tree:
            continue
        seen.add(file)
        root = outline(tree.read(file))
        module = module._replace(attributes=module.attributes + root.attributes)
        if file == wanted:
            return module
        for chain in _declarations(root):
            attributes = [attribute for item in chain for attribute in item.attributes]
            child = Module(target, module.path + path_of(chain), module.attributes + attributes)
            below = join(folder, "/".join(path_of(chain)))
            if named := re.search(r'#\[\s*path\s*=\s*"([^"]+)"', " ".join(chain[-1].attributes)):
                start = posixpath.dirname(below if chain[1:] else file)
                moved = cargo.inside(start, named[1]) or ""
                waiting.append((moved, posixpath.dirname(moved), child))
            elif wanted.startswith(below):  # `a.rs` may also lead to `a_tests.rs`.
                waiting += [(f"{below}.rs", below, child), (f"{below}/mod.rs", below, child)]
    return None


def _declarations(root: Item) -> Iterator[tuple[Item, ...]]:
    """Each `mod name;`, also those inside a macro's braces."""
    for chain in root.walk():
        item = chain[-1]
        if item.kind == "mod_item" and not item.children:
            yield chain
        elif item.kind == "macro_invocation":
            for attribute, name in re.findall(r"(#\[cfg\(test\)\])?\s*mod (\w+);", item.body):
                yield (*chain, Item(name, name=name, attributes=[attribute]))
