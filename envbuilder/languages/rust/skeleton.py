"""A workspace cut down to what decides its dependencies, with no line of the project's code.

Cargo resolves, vendors and compiles the dependencies for it as it would for the real one.
"""

import re
from collections.abc import Collection

import tomli_w

from bugquarry.config_files import Table, table
from bugquarry.git import Tree
from bugquarry.paths import join
from bugquarry.records import Record
from envbuilder.languages.rust import cargo
from envbuilder.languages.rust.cargo import DEPENDENCY_TABLES

_TABLES = (*DEPENDENCY_TABLES, "target", "features", "patch", "replace", "profile")
_ABOUT = ("name", "version", "edition", "resolver", "links", "workspace")
_WORKSPACE = ("members", "exclude", "resolver", "dependencies")
_PACKAGE = re.compile(r'name = "([\w-]+)"\nversion = "([\w.+-]+)"\nsource = ')


class Skeleton(Record):
    root: str
    manifests: dict[str, str]
    """By folder."""
    lock: str = ""


def skeleton_of(tree: Tree, root: str, toolchain: str) -> Skeleton:
    manifests = {
        folder: tomli_w.dumps(_cut(cargo.manifest_in(tree, folder), toolchain))
        for folder in cargo.members(tree, root, patches=True)
    }
    return Skeleton(root=root, manifests=manifests, lock=tree.read(join(root, "Cargo.lock")))


def files_of(skeleton: Skeleton) -> dict[str, str]:
    files = {join(skeleton.root, "Cargo.lock"): skeleton.lock} if skeleton.lock else {}
    for folder, manifest in skeleton.manifests.items():
        files |= {join(folder, "Cargo.toml"): manifest, join(folder, "stub.rs"): "fn main() {}\n"}
    return files


def pins(lock: str) -> set[tuple[str, str]]:
    """The name and version of each crate in a lock file that is not the workspace's own."""
    return set(_PACKAGE.findall(lock))


def built_on(lock: str, names: Collection[str]) -> set[str]:
    """The third-party crates that have one of these names, or depend on a crate that has."""
    blocks = [block for block in lock.split("[[package]]") if _PACKAGE.search(block)]
    needs = [(min(pins(b))[0], set(re.findall(r'(?m)^ "([\w-]+)', b))) for b in blocks]
    found = {name for name, _ in needs if name in names}
    while more := {name for name, needed in needs if needed & {*found, *names}} - found:
        found |= more
    return found


def _cut(manifest: Table, toolchain: str) -> Table:
    kept: Table = {key: manifest[key] for key in _TABLES if key in manifest}
    if "workspace" in manifest:
        workspace = table(manifest, "workspace")
        kept["workspace"] = _only(workspace, _WORKSPACE)
        if shared := _only(table(workspace, "package"), _ABOUT):
            kept["workspace"]["package"] = shared
    if about := table(manifest, "package") or table(manifest, "project"):
        # By `rust-version`, a new Cargo chooses crates and a lock format for the old one.
        kept["package"] = _only(about, _ABOUT) | {"build": "stub.rs", "rust-version": toolchain}
        kept["lib"] = _only(table(manifest, "lib"), ("proc-macro", "proc_macro"))
        kept["lib"] |= {"path": "stub.rs"}
    return kept


def _only(source: Table, keys: tuple[str, ...]) -> Table:
    return {key: source[key] for key in keys if key in source}
