"""A workspace's skeleton: just what decides its dependencies, with no line of the project's code.

Cargo resolves, vendors and compiles the dependencies for it as it would for the real workspace.
"""

from itertools import product

import tomli_w

from bugquarry.config_files import Table, table
from bugquarry.git import Tree
from bugquarry.paths import join
from bugquarry.records import Record
from envbuilder.languages.rust import cargo

_KEPT_TABLES = (*cargo.DEPENDENCY_TABLES, "target", "features", "patch", "replace", "profile")
_KEPT_IN_PACKAGE = ("name", "version", "edition", "resolver", "links", "workspace")
_KEPT_IN_WORKSPACE = ("members", "exclude", "resolver", "dependencies")
_KEPT_IN_LIB = ("proc-macro", "proc_macro")
_STUB = "stub.rs"


class Skeleton(Record):
    """A workspace's stripped manifests and its lock file. Cached environments store this."""

    root: str
    manifests: dict[str, str]
    """By folder."""
    lock: str = ""

    def files(self) -> dict[str, str]:
        """Return the files of a workspace that Cargo can build, with a stub for each package."""
        files = {}
        if self.lock:
            files[join(self.root, "Cargo.lock")] = self.lock
        for folder, manifest in self.manifests.items():
            files[join(folder, "Cargo.toml")] = manifest
            files[join(folder, _STUB)] = "fn main() {}\n"
        return files


def skeleton_of(tree: Tree, root: str, toolchain: str) -> Skeleton:
    """Return the skeleton of the workspace in a folder, to be built with this version of Rust."""
    manifests = {
        folder: tomli_w.dumps(_strip(cargo.manifest_in(tree, folder), toolchain))
        for folder in cargo.members(tree, root, with_patches=True)
    }
    return Skeleton(root=root, manifests=manifests, lock=tree.read(join(root, "Cargo.lock")))


def requirements_of(tree: Tree, root: str) -> set[tuple[str, str]]:
    """Return each crate that a workspace asks of the index, with the versions that it allows."""
    requirements = set()
    for folder in cargo.members(tree, root):
        manifest = cargo.manifest_in(tree, folder)
        scopes = [manifest, table(manifest, "workspace"), *table(manifest, "target").values()]
        for scope, kind in product(scopes, cargo.DEPENDENCY_TABLES):
            for name, entry in table(scope, kind).items():
                details = table(entry) or {"version": entry}
                if "version" in details and "path" not in details:
                    requirements.add((str(details.get("package", name)), str(details["version"])))
    return requirements


def _strip(manifest: Table, toolchain: str) -> Table:
    stripped = _only(manifest, _KEPT_TABLES)
    if "workspace" in manifest:
        workspace = table(manifest, "workspace")
        stripped["workspace"] = _only(workspace, _KEPT_IN_WORKSPACE)
        inherited = _only(table(workspace, "package"), _KEPT_IN_PACKAGE)
        if inherited:
            stripped["workspace"]["package"] = inherited
    package = cargo.package_table(manifest)
    if package:
        stripped["package"] = _only(package, _KEPT_IN_PACKAGE)
        stripped["package"]["build"] = _STUB
        # By `rust-version`, a new Cargo chooses crates and a lock format that suit the old one.
        stripped["package"]["rust-version"] = toolchain
        stripped["lib"] = _only(table(manifest, "lib"), _KEPT_IN_LIB)
        stripped["lib"]["path"] = _STUB
    return stripped


def _only(source: Table, keys: tuple[str, ...]) -> Table:
    return {key: source[key] for key in keys if key in source}
