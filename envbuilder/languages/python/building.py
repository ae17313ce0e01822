"""What a project's build needs: its backend, its requirements, and perhaps Rust."""

import posixpath
from typing import NamedTuple

from bugquarry.config_files import strings, table
from bugquarry.git import Tree
from bugquarry.patches import Change
from bugquarry.paths import join
from envbuilder.languages.python import layout
from envbuilder.languages.python.in_image.build import MESON_JOBS
from envbuilder.languages.python.manifests import read_project, read_pyproject
from envbuilder.languages.python.requirements import name_of, names_of, parse_all

_RUST_BUILDERS = {"maturin", "setuptools-rust"}


class BuildSystem(NamedTuple):
    """The `[build-system]` table of a `pyproject.toml`."""

    requires: list[str]
    backend: str
    backend_path: list[str]

    @property
    def uv_options(self) -> list[str]:
        """The options that uv passes on to this backend."""
        return [MESON_JOBS] if self.backend == "mesonpy" else []


def is_installable(tree: Tree, root: str) -> bool:
    """Return whether a folder's manifests describe a package, and not just the tools' settings."""
    project = read_project(tree, root)
    return bool(project.name or project.dynamic)


def build_system(tree: Tree, root: str) -> BuildSystem:
    """Return a project's build system, with PEP 517's defaults and without any URL."""
    declared = table(read_pyproject(tree, root), "build-system")
    lines = strings(declared.get("requires", ["setuptools>=40.8.0"]))
    return BuildSystem(
        requires=[str(requirement) for requirement in parse_all(lines) if not requirement.url],
        backend=str(declared.get("build-backend", "setuptools.build_meta:__legacy__")),
        backend_path=strings(declared.get("backend-path")),
    )


def build_requirements(change: Change, root: str) -> list[str]:
    """Return the base's build requirements, those that the fix adds, and CMake if it is used."""
    if not is_installable(change.base, root):
        return []
    before = build_system(change.base, root).requires
    after = build_system(change.fix, root).requires
    known = names_of(before)
    requires = before + [line for line in after if name_of(line) not in known]
    names = names_of(requires)
    if "scikit-build-core" in names and "cmake" not in names:
        # CI's machines have it. Without it, a project may silently leave its extension out.
        requires.append("cmake")
    return requires


def cargo_manifests(tree: Tree, root: str) -> list[str]:
    """Return the Cargo manifest of the project's Rust extension, in a list that may be empty."""
    if _RUST_BUILDERS.isdisjoint(names_of(build_system(tree, root).requires)):
        return []
    maturin = table(read_pyproject(tree, root), "tool", "maturin")
    declared = posixpath.normpath(join(root, str(maturin.get("manifest-path", "Cargo.toml"))))
    if declared in tree:
        return [declared]
    prefix = join(root, "")
    manifests = [
        path
        for path in tree.paths
        if path.startswith(prefix) and path.endswith("/Cargo.toml") and layout.is_product(path)
    ]
    return sorted(manifests, key=len)[:1]


def compiles_in(tree: Tree, path: str) -> bool:
    """Return whether a source file of another language may be part of a Python project's build."""
    if not path.endswith(".rs"):
        return False
    return any(cargo_manifests(tree, root) for root in layout.project_roots(tree))
