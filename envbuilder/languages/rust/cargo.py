"""Cargo's packages, targets and workspaces, read from the manifests of one commit."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from bugquarry.config_files import Table, read_toml, strings, table
from bugquarry.git import Tree
from bugquarry.paths import folders_above, join

DEPENDENCY_TABLES = (
    "dependencies",
    "dev-dependencies",
    "dev_dependencies",
    "build-dependencies",
    "build_dependencies",
)
DEV_DEPENDENCY_TABLES = ("dev-dependencies", "dev_dependencies")
SHIPPED_DEPENDENCY_TABLES = ("dependencies", "build-dependencies", "build_dependencies")
MAX_PACKAGES = 1000

_DEFAULT_ROOT_FILES = {"lib": "src/lib.rs", "bin": "src/main.rs"}
_AUTO_DISCOVERY_FOLDERS = {"bin": "src/bin", "test": "tests"}


class Target(NamedTuple):
    """A library, a program or an integration test of a package."""

    package: str
    kind: str
    """`lib`, `bin` or `test`."""
    name: str
    root_file: str
    required_features: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        """What the ids of its tests start with, such as `calc/lib` or `calc/test/api`."""
        if self.kind == "lib":
            return f"{self.package}/lib"
        return f"{self.package}/{self.kind}/{self.name}"


class Package(NamedTuple):
    """A folder whose manifest has a `[package]` table."""

    folder: str
    name: str
    manifest: Table

    @property
    def features(self) -> list[str]:
        """Its declared features and those that optional dependencies imply, without `default`."""
        declared = table(self.manifest, "features")
        optional = {name for name, entry in dependencies(self.manifest) if entry.get("optional")}
        # A dependency that some feature names as `dep:NAME` implies no feature.
        implicit = optional - set(re.findall(r"dep:([\w-]+)", str(declared)))
        return sorted({*declared, *implicit} - {"default"})

    def implied_by(self, feature: str) -> set[str]:
        """Return all that a feature switches on, itself included."""
        declared = table(self.manifest, "features")
        implied = set()
        pending = [feature]
        while pending:
            name = pending.pop()
            if name not in implied:
                implied.add(name)
                pending += strings(declared.get(name))
        return implied


def manifest_in(tree: Tree, folder: str) -> Table:
    """Return a folder's `Cargo.toml`, or an empty table if it is absent or broken."""
    return read_toml(tree, join(folder, "Cargo.toml"))


def package_table(manifest: Table) -> Table:
    """Return a manifest's `[package]`, which early versions of Cargo called `[project]`."""
    return table(manifest, "package") or table(manifest, "project")


def package_in(tree: Tree, folder: str) -> Package | None:
    """Return the package whose manifest lies in this very folder."""
    manifest = manifest_in(tree, folder)
    name = package_table(manifest).get("name")
    if isinstance(name, str) and re.fullmatch(r"\w[\w-]*", name):
        return Package(folder, name, manifest)
    return None


def package_of(tree: Tree, path: str) -> Package | None:
    """Return the nearest package above a file."""
    for folder in folders_above(path):
        package = package_in(tree, folder)
        if package:
            return package
    return None


def workspace_of(tree: Tree, package: Package) -> str:
    """Return the root folder of a package's workspace, or its own folder if it is in none."""
    declared = table(package.manifest, "package").get("workspace")
    if isinstance(declared, str):
        root = resolve_path(package.folder, declared)
        if root is not None:
            return root
    for folder in folders_above(join(package.folder, "Cargo.toml")):
        if "workspace" in manifest_in(tree, folder) and package.folder in members(tree, folder):
            return folder
    return package.folder


def members(tree: Tree, root: str, *, with_patches: bool = False) -> list[str]:
    """Return the folders of a workspace's packages, and of those that they depend on by path.

    `with_patches` adds those that only replace a dependency, and excluded path dependencies.
    """
    workspace = table(manifest_in(tree, root), "workspace")
    patterns = [resolve_path(root, pattern) or "" for pattern in strings(workspace.get("members"))]
    excluded = tuple(f"{resolve_path(root, path)}/" for path in strings(workspace.get("exclude")))

    def is_excluded(folder: str) -> bool:
        return f"{folder}/".startswith(excluded)

    folders = [root]
    for path in tree.paths:
        if path.endswith("/Cargo.toml"):
            folder = posixpath.dirname(path)
            matches = any(_matches_glob(folder, pattern) for pattern in patterns)
            if folder in patterns or (matches and not is_excluded(folder)):
                folders.append(folder)
    for folder in folders:  # The list grows as we go.
        for dependency in _dependency_folders(tree, folder, with_patches):
            is_member = with_patches or not is_excluded(dependency)
            if is_member and dependency not in folders and len(folders) < MAX_PACKAGES:
                folders.append(dependency)
    return [folder for folder in folders if join(folder, "Cargo.toml") in tree]


def dependencies(
    manifest: Table, tables: Sequence[str] = DEPENDENCY_TABLES
) -> Iterator[tuple[str, Table]]:
    """Yield the name and entry of each dependency in these tables, for every platform."""
    for scope in [manifest, *table(manifest, "target").values()]:
        for key in tables:
            for name, entry in table(scope, key).items():
                yield name, table(entry)


def targets(tree: Tree, package: Package) -> list[Target]:
    """Return a package's targets that can hold tests: its library, programs and tests."""
    return [
        target
        for kind in ("lib", "bin", "test")
        for target in _targets_of_kind(tree, package, kind)
    ]


def resolve_path(folder: str, relative: str) -> str | None:
    """Return a path from the top of the repository, or `None` if it leads out of it."""
    path = posixpath.normpath(posixpath.join(folder, relative))
    if path.split("/")[0] in ("..", ""):
        return None
    if path == ".":
        return ""
    return path


def _dependency_folders(tree: Tree, folder: str, with_patches: bool) -> Iterator[str]:
    """Yield the repository's folders that a manifest names as dependencies."""
    manifest = manifest_in(tree, folder)
    entries = [entry for _, entry in dependencies(manifest)]
    entries += table(manifest, "workspace", "dependencies").values()
    if with_patches:
        for replacements in [*table(manifest, "patch").values(), table(manifest, "replace")]:
            entries += table(replacements).values()
    for entry in entries:
        path = table(entry).get("path")
        if isinstance(path, str):
            dependency = resolve_path(folder, path)
            if dependency is not None:
                yield dependency


def _targets_of_kind(tree: Tree, package: Package, kind: str) -> list[Target]:
    """Return the declared targets first, and then those that Cargo discovers by itself."""
    discovered = _discover_root_files(tree, package, kind)
    declared = package.manifest.get(kind, [])
    if not isinstance(declared, list):
        declared = [declared]
    entries = [table(entry) for entry in declared]
    if table(package.manifest, "package").get(f"auto{kind}s") is not False:
        entries += [{"name": name} for name in discovered]

    found: list[Target] = []
    for entry in entries:
        name = package.name if kind == "lib" else str(entry.get("name"))
        root_file = discovered.get(name)
        if isinstance(entry.get("path"), str):
            root_file = resolve_path(package.folder, entry["path"])
        if not root_file or root_file not in tree or not re.fullmatch(r"\w[\w.-]*", name):
            continue
        if not any(target.name == name or target.root_file == root_file for target in found):
            features = tuple(strings(entry.get("required-features")))
            found.append(Target(package.name, kind, name, root_file, features))
    return found


def _discover_root_files(tree: Tree, package: Package, kind: str) -> dict[str, str]:
    """Return the root file of each target that lies where Cargo looks for it, by name."""
    root_files = {}
    if kind in _DEFAULT_ROOT_FILES:
        default = join(package.folder, _DEFAULT_ROOT_FILES[kind])
        if default in tree:
            root_files[package.name] = default
    if kind in _AUTO_DISCOVERY_FOLDERS:
        folder = join(package.folder, _AUTO_DISCOVERY_FOLDERS[kind])
        pattern = re.compile(rf"{re.escape(folder)}/([^/]+?)(/main)?\.rs")
        for path in tree.paths:
            match = pattern.fullmatch(path)
            if match:
                root_files[match[1]] = path
    return root_files


def _matches_glob(folder: str, pattern: str) -> bool:
    same_depth = "**" in pattern or folder.count("/") == pattern.count("/")
    return same_depth and fnmatchcase(folder, pattern)
