"""What a project's build needs: its backend, its requirements, and perhaps Rust."""

import posixpath
from typing import NamedTuple

from bugquarry.config_files import read_toml, strings, table
from bugquarry.git import Tree
from bugquarry.patches import Change
from bugquarry.paths import join
from envbuilder.languages.python import layout, requirements
from envbuilder.languages.python.manifests import read_project
from envbuilder.languages.python.requirements import name_of

_RUST_BUILDERS = {"maturin", "setuptools-rust"}


class BuildSystem(NamedTuple):
    requires: list[str]
    backend: str
    backend_path: list[str]


def is_installable(tree: Tree, root: str) -> bool:
    project = read_project(tree, root)
    return bool(project.name or project.dynamic)


def build_system(tree: Tree, root: str) -> BuildSystem:
    """Return what `pyproject.toml` declares, with PEP 517's defaults and without any URL."""
    declared = table(read_toml(tree, join(root, "pyproject.toml")), "build-system")
    lines = strings(declared.get("requires", ["setuptools>=40.8.0"]))
    parsed = filter(None, map(requirements.parse, lines))
    return BuildSystem(
        requires=[str(requirement) for requirement in parsed if not requirement.url],
        backend=str(declared.get("build-backend", "setuptools.build_meta:__legacy__")),
        backend_path=strings(declared.get("backend-path")),
    )


def tools_for(change: Change, root: str) -> list[str]:
    """Return the base's build requirements, and those that the fix adds."""
    if not is_installable(change.base, root):
        return []
    before = build_system(change.base, root).requires
    names = set(map(name_of, before))
    added = [line for line in build_system(change.fix, root).requires if name_of(line) not in names]
    return before + added


def crates(tree: Tree, root: str) -> list[str]:
    """Return the Cargo manifests of the project's Rust extensions."""
    if _RUST_BUILDERS.isdisjoint(map(name_of, build_system(tree, root).requires)):
        return []
    tool = table(read_toml(tree, join(root, "pyproject.toml")), "tool")
    named = table(tool, "maturin").get("manifest-path", "Cargo.toml")
    manifest = posixpath.normpath(join(root, str(named)))
    if manifest in tree:
        return [manifest]
    inside = (path for path in tree.paths if path.startswith(join(root, "")))
    manifests = (path for path in inside if path.endswith("/Cargo.toml"))
    return sorted(filter(layout.is_product, manifests), key=len)[:1]


def compiles_in(tree: Tree, path: str) -> bool:
    """Return whether a source file of another language may be part of a Python project's build."""
    return path.endswith(".rs") and any(crates(tree, root) for root in layout.project_roots(tree))
