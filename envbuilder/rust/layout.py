"""Where things lie in a Rust repository: tests, and the modules of each target."""

import posixpath
import re
from functools import lru_cache
from typing import NamedTuple

from bugquarry.git import Tree
from bugquarry.paths import folders_above, join
from envbuilder.rust import cargo
from envbuilder.rust.cargo import Package, Target
from envbuilder.rust.in_image.cfg import only_in_tests
from envbuilder.rust.in_image.outline import Item, parse, path_of

_TEST_FOLDER = re.compile(r"(?:^|/)(tests|benches|testdata|snapshots|proptest-regressions)/")
_SNAPSHOT = re.compile(r"\.(snap|stderr|stdout|trycmd)$")


class Module(NamedTuple):
    """A file's place in a target."""

    target: Target
    path: list[str]
    attributes: list[str]
    """Those of the `mod` declarations that lead to it."""


@lru_cache(maxsize=64)
def outline(text: str) -> Item:
    """Shared, so not to be changed."""
    return parse("lib.rs", text)


def is_test(path: str, tree: Tree) -> bool:
    """Also a module in `src` that is declared for tests only."""
    if folder := _TEST_FOLDER.search(path):
        beside_cargo = any(join(above, "Cargo.toml") in tree for above in folders_above(path))
        is_code = path.endswith(".rs") and folder[1] == "snapshots"
        if beside_cargo and not is_code:
            return True
    if not path.endswith(".rs"):
        return bool(_SNAPSHOT.search(path))
    name = path.removesuffix(".rs").removesuffix("/mod")
    while "/" in name and not name.endswith("/src"):
        name, _, child = name.rpartition("/")
        for parent in (f"{name}.rs", *(f"{name}/{file}.rs" for file in ("mod", "lib", "main"))):
            declared = [item for item in outline(tree.read(parent)).children if item.name == child]
            if declared and all(item.kind == "mod_item" and item.is_test for item in declared):
                return True
    return only_in_tests(outline(tree.read(path)).attributes)


def owner(tree: Tree, path: str) -> Package | None:
    """The package of a file. A crate inside a tests folder, and in no workspace, is only data."""
    package = cargo.package_of(tree, path)
    if package and (tests := _TEST_FOLDER.search(f"{package.folder}/")):
        outer = cargo.package_of(tree, package.folder[: tests.end(1)])
        if outer and cargo.workspace_of(tree, outer) != cargo.workspace_of(tree, package):
            return outer
    return package


def modules(tree: Tree, package: Package, path: str) -> list[Module]:
    """Each target that compiles this file."""
    every = cargo.targets(tree, package)
    found = [module for target in every if (module := _find(tree, target, path))]
    if found or not path.endswith(".rs"):
        return found
    # A macro may declare the module. Then its path is all that we have to go by.
    for target in every:
        folder = posixpath.dirname(target.root) + "/"
        if target.kind != "test" and path.startswith(folder):
            inner = path.removeprefix(folder).removesuffix(".rs").removesuffix("/mod")
            return [Module(target, inner.split("/"), [])]
    return []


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
        for chain in root.walk():
            if chain[-1].kind != "mod_item" or chain[-1].children:
                continue
            attributes = [attribute for item in chain for attribute in item.attributes]
            child = Module(target, module.path + path_of(chain), module.attributes + attributes)
            below = join(folder, "/".join(path_of(chain)))
            if named := re.search(r'#\[\s*path\s*=\s*"([^"]+)"', " ".join(chain[-1].attributes)):
                start = posixpath.dirname(below if chain[1:] else file)
                moved = cargo.inside(start, named[1]) or ""
                waiting.append((moved, posixpath.dirname(moved), child))
            elif wanted == f"{below}.rs" or wanted.startswith(f"{below}/"):
                waiting += [(f"{below}.rs", below, child), (f"{below}/mod.rs", below, child)]
    return None
