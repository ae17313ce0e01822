"""Telling tests from what a Rust project ships, whatever its files and folders are called."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache

from bugquarry.config_files import table
from bugquarry.git import Tree
from bugquarry.paths import join
from envbuilder.languages.rust import cargo, layout
from envbuilder.languages.rust.cargo import Package
from envbuilder.languages.rust.in_image.cfg import only_in_tests
from envbuilder.languages.rust.layout import TEST_FOLDER

_SNAPSHOT = re.compile(r"\.(snap|stderr|stdout|trycmd)$")
_SHIPPED_DEPENDENCIES = [name for name in cargo.DEPENDENCY_TABLES if not name.startswith("dev")]
_INCLUDE = re.compile(
    r"(?<!doc = )\binclude(?:_str|_bytes)?!\s*\(\s*"
    r'(concat!\(\s*env!\("CARGO_MANIFEST_DIR"\),\s*)?"([^"]+)"'
)


def is_test(path: str, tree: Tree) -> bool:
    """Code goes by the targets that compile it, and data by who reads it or by its place.

    A file that does not exist counts as a test only if no shipped data lies in its folder.
    """
    if path in _built_in_files(tree):
        return False
    package = cargo.package_of(tree, path)
    if path not in tree and _holds_shipped_files(tree, posixpath.dirname(path)):
        return False
    if not package:
        return bool(TEST_FOLDER.search(path)) and "Cargo.toml" in tree
    if _SNAPSHOT.search(path):
        return True
    if path.endswith(".rs"):
        return _is_test_code(tree, package, path)
    return _lies_with_tests(tree, package, path) or _only_tests_read(tree, path)


def _is_test_code(tree: Tree, package: Package, path: str) -> bool:
    if not _is_shipped(tree, package):
        return True
    if found := layout.declared(tree, package, path):
        return all(module.is_test for module in found)
    attributes = layout.outline(tree.read(path)).attributes
    return _lies_with_tests(tree, package, path) or only_in_tests(attributes)


def _lies_with_tests(tree: Tree, package: Package, path: str) -> bool:
    inside = path.removeprefix(package.folder)
    return bool(TEST_FOLDER.search(inside)) or not _is_shipped(tree, package)


def _is_shipped(tree: Tree, package: Package) -> bool:
    in_a_test_folder = TEST_FOLDER.search(f"{package.folder}/")
    return not in_a_test_folder or package.folder in _shipped_from_test_folders(tree)


@lru_cache(maxsize=8)
def _shipped_from_test_folders(tree: Tree) -> set[str]:
    """Return the packages in test folders that are published, or that a shipped one depends on."""
    folders = [posixpath.dirname(path) for path in tree.paths if path.endswith("Cargo.toml")]
    outside = [folder for folder in folders if not TEST_FOLDER.search(f"{folder}/")]
    if len(outside) == len(folders):
        return set()
    shipped = list(outside)
    for root in outside:
        if "workspace" in cargo.manifest_in(tree, root):
            shipped += [f for f in cargo.members(tree, root) if _can_be_published(tree, f)]
    for folder in shipped:  # It grows as we go.
        shipped += [needed for needed in _path_dependencies(tree, folder) if needed not in shipped]
    return set(shipped) - set(outside)


def _can_be_published(tree: Tree, folder: str) -> bool:
    """The registry takes no crate that lacks a description."""
    about = table(cargo.manifest_in(tree, folder), "package")
    has_library = join(folder, "src/lib.rs") in tree
    return has_library and "description" in about and about.get("publish", True) is True


def _path_dependencies(tree: Tree, folder: str) -> Iterator[str]:
    package = cargo.package_in(tree, folder)
    if not package:
        return
    for name, spec in cargo.dependencies(package.manifest, _SHIPPED_DEPENDENCIES):
        start = folder
        if spec.get("workspace"):
            start = cargo.workspace_of(tree, package)
            spec = table(cargo.manifest_in(tree, start), "workspace", "dependencies", name)
        path = spec.get("path")
        if isinstance(path, str) and (needed := cargo.inside(start, path)):
            yield needed


def _holds_shipped_files(tree: Tree, folder: str) -> bool:
    shipped = [*_built_in_files(tree), *_shipped_from_test_folders(tree)]
    return any(f"{path}/".startswith(f"{folder}/") for path in shipped)


def _is_shipped_module(tree: Tree, path: str) -> bool:
    package = cargo.package_of(tree, path)
    if not package or not _is_shipped(tree, package):
        return False
    return not all(module.is_test for module in layout.declared(tree, package, path))


@lru_cache(maxsize=8)
def _built_in_files(tree: Tree) -> set[str]:
    """Return the files that shipped code includes, or that a build script names."""
    found: set[str | None] = set()
    for reader in {path for path, _ in tree.grep(r"include(_str|_bytes)?!", "*.rs")}:
        package = cargo.package_of(tree, reader)
        if not package or not _is_shipped_module(tree, reader):
            continue
        for from_the_package, name in _INCLUDE.findall(_code_outside_tests(tree, reader)):
            if from_the_package:
                found.add(cargo.inside(package.folder, name.lstrip("/")))
            else:
                found.add(cargo.inside(posixpath.dirname(reader), name))
    for script in (path for path in tree.paths if posixpath.basename(path) == "build.rs"):
        package = cargo.package_in(tree, posixpath.dirname(script))
        if package and _is_shipped(tree, package):
            names = re.findall(r'"([\w./-]+\.(?:c|cc|cpp|h|S|proto))"', tree.read(script))
            found.update(cargo.inside(package.folder, name) for name in names)
    return {path for path in found if path and path in tree}


def _only_tests_read(tree: Tree, path: str) -> bool:
    ending = "/".join(path.split("/")[-2:])
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", ending) or "Cargo." in ending:
        return False
    readers = {reader for reader, _ in tree.grep(f'{ending}"', "*.rs")}

    def in_code(reader: str) -> bool:
        return f'{ending}"' in _code_outside_tests(tree, reader) and not is_test(reader, tree)

    return bool(readers) and not any(map(in_code, readers))


def _code_outside_tests(tree: Tree, path: str) -> str:
    chains = layout.outline(tree.read(path)).walk()
    return "".join(chain[-1].body for chain in chains if not any(item.is_test for item in chain))
