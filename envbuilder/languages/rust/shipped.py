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
from envbuilder.languages.rust.data_readers import generates_tests_from
from envbuilder.languages.rust.in_image.cfg import only_in_tests
from envbuilder.languages.rust.layout import TEST_FOLDER

SPEC_FOLDER = re.compile(r"(?i)(^|/)(specs?|cases|suites?|samples|golden|corpus|\w*test\w*)/")
"""The folders whose files are tests, if a build script makes tests of them."""
_SNAPSHOT = re.compile(r"\.(snap|stderr|stdout|trycmd)$")
_INCLUDE = re.compile(
    r"(?<!doc = )\binclude(?:_str|_bytes)?!\s*\(\s*"
    r'(concat!\(\s*env!\("CARGO_MANIFEST_DIR"\),\s*)?"([^"]+)"'
)
_NATIVE_SOURCE = re.compile(r'"([\w./-]+\.(?:c|cc|cpp|h|S|proto))"')


def is_test(path: str, tree: Tree) -> bool:
    """Return whether a file belongs to the tests.

    Code is judged by the targets that compile it, and data by its folder or by the code that reads
    it. A file that does not exist counts as a test only if nothing shipped lies in its folder.
    """
    if path in _embedded_files(tree):
        return False
    if path not in tree and _holds_shipped_files(tree, posixpath.dirname(path)):
        return False
    package = cargo.package_of(tree, path)
    if not package:
        return bool(TEST_FOLDER.search(path)) and "Cargo.toml" in tree
    if _SNAPSHOT.search(path) or not _is_shipped_package(tree, package):
        return True
    if path.endswith(".rs"):
        return _is_test_code(tree, package, path)
    if _is_in_test_folder(package, path) or _is_read_only_by_tests(tree, path):
        return True
    return bool(SPEC_FOLDER.search(path)) and generates_tests_from(tree, package, path)


def _is_test_code(tree: Tree, package: Package, path: str) -> bool:
    modules = layout.declared_modules(tree, package, path)
    if modules:
        return all(module.is_test for module in modules)
    inner_attributes = layout.outline(tree.read(path)).attributes
    return _is_in_test_folder(package, path) or only_in_tests(inner_attributes)


def _is_in_test_folder(package: Package, path: str) -> bool:
    return bool(TEST_FOLDER.search(path.removeprefix(package.folder)))


def _is_shipped_package(tree: Tree, package: Package) -> bool:
    if not TEST_FOLDER.search(f"{package.folder}/"):
        return True
    return package.folder in _shipped_packages_in_test_folders(tree)


@lru_cache(maxsize=8)
def _shipped_packages_in_test_folders(tree: Tree) -> set[str]:
    """Return the folders of those that can be published, or that a shipped package depends on."""
    folders = [posixpath.dirname(path) for path in tree.paths if path.endswith("Cargo.toml")]
    outside_tests = [folder for folder in folders if not TEST_FOLDER.search(f"{folder}/")]
    if len(outside_tests) == len(folders):
        return set()
    shipped = list(outside_tests)
    for root in outside_tests:
        if "workspace" in cargo.manifest_in(tree, root):
            members = cargo.members(tree, root)
            shipped += [member for member in members if _can_be_published(tree, member)]
    for folder in shipped:  # The list grows as we go.
        shipped += [needed for needed in _path_dependencies(tree, folder) if needed not in shipped]
    return set(shipped) - set(outside_tests)


def _can_be_published(tree: Tree, folder: str) -> bool:
    """Return whether a package is a library that may be published, which takes a description."""
    package = table(cargo.manifest_in(tree, folder), "package")
    has_library = join(folder, "src/lib.rs") in tree
    return has_library and "description" in package and package.get("publish", True) is True


def _path_dependencies(tree: Tree, folder: str) -> Iterator[str]:
    """Yield the folders that a package depends on, other than for its tests."""
    package = cargo.package_in(tree, folder)
    if not package:
        return
    for name, entry in cargo.dependencies(package.manifest, cargo.SHIPPED_DEPENDENCY_TABLES):
        declared_in = folder
        if entry.get("workspace"):
            declared_in = cargo.workspace_of(tree, package)
            entry = table(cargo.manifest_in(tree, declared_in), "workspace", "dependencies", name)
        if isinstance(entry.get("path"), str):
            dependency = cargo.resolve_path(declared_in, entry["path"])
            if dependency:
                yield dependency


def _holds_shipped_files(tree: Tree, folder: str) -> bool:
    shipped = [*_embedded_files(tree), *_shipped_packages_in_test_folders(tree)]
    return any(f"{path}/".startswith(f"{folder}/") for path in shipped)


@lru_cache(maxsize=8)
def _embedded_files(tree: Tree) -> set[str]:
    """Return the files that shipped code includes, or that a build script compiles."""
    paths: set[str | None] = set()
    for source in {path for path, _ in tree.grep(r"include(_str|_bytes)?!", "*.rs")}:
        paths.update(_included_by_shipped_code(tree, source))
    for path in tree.paths:
        if posixpath.basename(path) == "build.rs":
            paths.update(_named_by_build_script(tree, path))
    return {path for path in paths if path and path in tree}


def _included_by_shipped_code(tree: Tree, source: str) -> Iterator[str | None]:
    package = cargo.package_of(tree, source)
    if not package or not _is_shipped_package(tree, package):
        return
    if all(module.is_test for module in layout.declared_modules(tree, package, source)):
        return
    for starts_at_package, name in _INCLUDE.findall(_code_outside_tests(tree, source)):
        if starts_at_package:
            yield cargo.resolve_path(package.folder, name.lstrip("/"))
        else:
            yield cargo.resolve_path(posixpath.dirname(source), name)


def _named_by_build_script(tree: Tree, script: str) -> Iterator[str | None]:
    package = cargo.package_in(tree, posixpath.dirname(script))
    if package and _is_shipped_package(tree, package):
        for name in _NATIVE_SOURCE.findall(tree.read(script)):
            yield cargo.resolve_path(package.folder, name)


def _is_read_only_by_tests(tree: Tree, path: str) -> bool:
    """Return whether some code names a file, by its folder and name, and all such code is tests."""
    folder_and_name = "/".join(path.split("/")[-2:])
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", folder_and_name) or "Cargo." in folder_and_name:
        return False
    mention = f'{folder_and_name}"'
    readers = {reader for reader, _ in tree.grep(mention, "*.rs")}
    for reader in readers:
        if mention in _code_outside_tests(tree, reader) and not is_test(reader, tree):
            return False
    return bool(readers)


def _code_outside_tests(tree: Tree, path: str) -> str:
    chains = layout.outline(tree.read(path)).walk()
    return "".join(chain[-1].body for chain in chains if not any(item.is_test for item in chain))
