"""RustForger's reproduction project, which depends on the task's crates as their users would."""

import posixpath
from typing import NamedTuple

import tomli_w

from bugquarry.config_files import Table, table
from bugquarry.git import Tree
from bugquarry.paths import join
from bugquarry.templates import render
from envbuilder.docker.recipe import TESTBED
from envbuilder.languages.rust import cargo
from envbuilder.languages.rust.cargo import Package

PACKAGE_NAME = "bugquarry-repro"


class BuiltPackages(NamedTuple):
    """The packages whose dependencies an image has compiled."""

    root: str
    """The folder of their workspace."""
    packages: list[Package]
    features: dict[str, list[str]]
    """What each package was built with."""

    def declared_features(self, package: Package) -> list[str]:
        """Return those of a package's built features that its manifest has, without `default`."""
        return [name for name in self.features[package.name] if name in package.features]


def built_packages(tree: Tree, features: dict[str, list[str]]) -> BuiltPackages:
    """Find the packages that `features` names. Of two with one name, the shallower counts."""
    manifests = [path for path in tree.paths if posixpath.basename(path) == "Cargo.toml"]
    by_name: dict[str, Package] = {}
    for path in sorted(manifests, key=lambda path: path.count("/")):
        package = cargo.package_of(tree, path)
        if package and package.name in features:
            by_name.setdefault(package.name, package)
        if len(by_name) == len(features):
            break
    packages = list(by_name.values())
    root = cargo.workspace_of(tree, packages[0]) if packages else ""
    return BuiltPackages(root, packages, features)


def project_files(tree: Tree, built: BuiltPackages) -> dict[str, str]:
    """Return the project's files, all but the lock file, which is copied from the workspace."""
    programs = {}
    for package in built.packages:
        manifest_path = join(TESTBED, join(package.folder, "Cargo.toml"))
        for target in cargo.targets(tree, package):
            if target.kind == "bin":
                programs[target.name] = (manifest_path, built.declared_features(package))
    return {
        "Cargo.toml": tomli_w.dumps(_manifest(tree, built)),
        "src/lib.rs": render("solvers.rust", "repro_lib.rs.j2", programs=programs),
    }


def _manifest(tree: Tree, built: BuiltPackages) -> Table:
    """Copy the workspace's resolver, patches and profiles, to reuse its compiled crates."""
    root_manifest = cargo.manifest_in(tree, built.root)
    edition = _edition(built.packages, root_manifest)
    manifest: Table = {
        "package": {"name": PACKAGE_NAME, "version": "0.0.0", "edition": edition},
        "workspace": {},
        "dependencies": _dependencies(tree, built, root_manifest),
    }
    if "resolver" in table(root_manifest, "workspace"):
        manifest["workspace"]["resolver"] = root_manifest["workspace"]["resolver"]
    for source, entries in table(root_manifest, "patch").items():
        manifest.setdefault("patch", {})[source] = {
            name: _absolute_entry(table(entry), built.root)
            for name, entry in table(entries).items()
        }
    if table(root_manifest, "profile"):
        manifest["profile"] = root_manifest["profile"]
    return manifest


def _dependencies(tree: Tree, built: BuiltPackages, root_manifest: Table) -> Table:
    """Return entries for the built libraries, and for the crates that their own tests can use."""
    entries: Table = {}
    for package in built.packages:
        entries = _usable_in_tests(package, root_manifest, built.root) | entries
        if any(target.kind == "lib" for target in cargo.targets(tree, package)):
            entries[package.name] = {
                "path": _absolute_path(package.folder, "."),
                "features": built.declared_features(package),
                "default-features": "default" in built.features[package.name],
            }
    return entries


def _usable_in_tests(package: Package, root_manifest: Table, root: str) -> Table:
    """Return a package's required dependencies and dev-dependencies, which an issue may use."""
    shared = table(root_manifest, "workspace", "dependencies")
    entries: Table = {}
    for key in ("dependencies", "dev-dependencies"):
        for name, declared in table(package.manifest, key).items():
            entry = _absolute_entry(declared, package.folder)
            if entry.pop("workspace", None):
                inherited = _absolute_entry(shared.get(name), root)
                features = inherited.get("features", []) + entry.get("features", [])
                entry = entry | inherited | {"features": features}
            if not entry.pop("optional", None):
                entries[name] = entry
    return entries


def _absolute_entry(declared: object, folder: str) -> Table:
    """Return a copy of a dependency's entry, as a table whose `path` holds from any folder."""
    if isinstance(declared, str):
        return {"version": declared}
    entry = dict(table(declared))
    if isinstance(entry.get("path"), str):
        entry["path"] = _absolute_path(folder, entry["path"])
    return entry


def _absolute_path(folder: str, relative: str) -> str:
    return posixpath.normpath(posixpath.join(TESTBED, folder, relative))


def _edition(packages: list[Package], root_manifest: Table) -> str:
    editions = [table(package.manifest, "package").get("edition") for package in packages]
    editions.append(table(root_manifest, "workspace", "package").get("edition"))
    return next((edition for edition in editions if isinstance(edition, str)), "2015")
