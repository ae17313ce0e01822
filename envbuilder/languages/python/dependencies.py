"""Collecting the third-party requirements of the projects, extras and groups in a spec."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from packaging.utils import canonicalize_name

from bugquarry.git import Tree
from bugquarry.paths import folders_above
from envbuilder.languages.python.installs import ALL
from envbuilder.languages.python.manifests import ProjectMetadata, names_with_sources, read_project
from envbuilder.languages.python.requirements import applicable, name_of, names_of
from envbuilder.languages.python.spec import PythonSpec

_FOR_TESTS = re.compile(r"(unit-?)?test(s|ing)?|dev(el|elop|elopment)?|default|hatch-test")
_NOT_FOR_TESTS = re.compile(r"docs?|documentation|lint(ing)?|typing|release|examples?|bench\w*")

MetadataReader = Callable[[str], ProjectMetadata]
"""Returns the metadata of the project in a folder."""


class DeclaredRequirements(NamedTuple):
    """What the projects in a spec ask for, before any version is pinned."""

    roots: list[str]
    """The spec's roots, and the repository's other projects that they require."""
    core: list[str]
    """What the projects need to run."""
    optional: list[str]
    """What their extras, their groups and CI add for the tests."""
    overrides: list[str]
    by_url: tuple[str, ...] = ()
    """The names of the requirements that come from a URL, which the other lists omit."""


def collect_requirements(
    spec: PythonSpec, tree: Tree, read_metadata: MetadataReader | None = None
) -> DeclaredRequirements:
    """Return every third-party requirement, following the repository's projects into each other."""
    return _RequirementCollector(spec, tree, read_metadata or partial(spec.project, tree)).collect()


class _RequirementCollector:
    def __init__(self, spec: PythonSpec, tree: Tree, read_metadata: MetadataReader) -> None:
        self.spec = spec
        self.tree = tree
        self.read_metadata = read_metadata
        self.roots: list[str] = []
        self.core: list[str] = []
        self.optional: list[str] = []
        self.overrides: list[str] = []
        self.by_url: set[str] = set()
        self.local = dict(spec.local)
        self.visited: set[tuple[str, str]] = set()
        self.with_sources: set[str] = set()
        """The names that uv's or Poetry's tables take from a URL or a path."""
        self.from_index: set[str] = set()
        """The names that stay, even if an extra, a group, a file or CI gives a URL for them."""

    def collect(self) -> DeclaredRequirements:
        for root in self.spec.roots:
            self._add_project(root, "", self.core)
        self.from_index = names_of(self.core)
        for root in self.spec.roots:
            for extra in _select(self.read_metadata(root).extras, self.spec.extras):
                self._add_project(root, extra, self.optional)
        for folder in self._workspace_folders():
            project = read_project(self.tree, folder)
            self._add_lines(project.overrides, self.overrides)
            for group in _select(project.groups, self.spec.groups):
                self._add_lines(project.groups[group], self.optional)
        if self.core:
            self._add_lines(self.spec.packages, self.optional)
        else:  # The manifests declare nothing, so the requirements files are the project's own.
            self._add_lines(self.spec.packages, self.core)
        return DeclaredRequirements(
            roots=self.roots,
            core=[line for line in self.core if name_of(line) not in self.by_url],
            optional=[line for line in self.optional if name_of(line) not in self.by_url],
            overrides=self.overrides,
            by_url=tuple(sorted(self.by_url)),
        )

    def _workspace_folders(self) -> list[str]:
        """Return each root and the folders above it, where a workspace may declare groups."""
        folders = []
        for root in self.spec.roots:
            folders += folders_above(f"./{root}/pyproject.toml")
        return list(dict.fromkeys(folders))

    def _add_project(self, root: str, extra: str, target: list[str]) -> None:
        """Add the requirements of one extra of a project, or its own if `extra` is empty."""
        if (root, extra) in self.visited:
            return
        self.visited.add((root, extra))
        project = self.read_metadata(root)
        self.with_sources |= names_with_sources(self.tree, root)
        if project.name:
            self.local[project.name] = root
        if extra:
            self._add_lines(project.extras.get(extra, []), target, extra)
        else:
            self.roots.append(root)
            self._add_lines(project.requires, target)

    def _add_lines(self, lines: list[str], target: list[str], extra: str = "") -> None:
        for requirement in applicable(lines, self.spec.python, self.spec.platform, extra):
            name = canonicalize_name(requirement.name)
            if name in self.local:
                root = self.local[name]
                self._add_project(root, "", target)
                for its_extra in sorted(map(canonicalize_name, requirement.extras)):
                    self._add_project(root, its_extra, target)
            elif requirement.url or name in self.with_sources:
                if name not in self.from_index or target is self.overrides:
                    self.by_url.add(name)
            else:
                target.append(str(requirement))


def _select(declared: dict[str, list[str]], requested: list[str]) -> list[str]:
    """Return the extras or groups to install: those requested, and those named for tests."""
    selected = []
    for name in declared:
        is_among_all = ALL in requested and not _NOT_FOR_TESTS.fullmatch(name)
        if name in requested or is_among_all or _FOR_TESTS.fullmatch(name):
            selected.append(name)
    return selected
