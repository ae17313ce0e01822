"""The environment spec of a Python project: everything that its image should hold."""

from collections.abc import Iterable
from datetime import date, timedelta
from typing import Self

from bugquarry.git import Tree
from envbuilder.docker.recipe import USUAL_PLATFORM, Layer
from envbuilder.languages.protocols import EnvironmentSpec
from envbuilder.languages.python.manifests import ProjectMetadata, read_project
from envbuilder.languages.python.versions import OLDEST_PREFERRED, PYTHONS

ALWAYS_INSTALLED = {"pytest", "pip", "setuptools"}
_TIME_UNTIL_USABLE = timedelta(days=90)
"""How long after a Python's release the common packages install on it."""


class PythonSpec(EnvironmentSpec):
    """What a Python environment holds. Cached environments store it under these field names."""

    # Read from the manifests and from CI.
    python: str
    pythons: list[str]
    """The versions that the project allows and that no autofix has ruled out, oldest first."""
    ci_pythons: list[str] = []
    """The versions that CI ran, oldest first."""
    day: date
    """The day of the fix."""
    platform: str = USUAL_PLATFORM
    roots: list[str]
    """The folders of the projects to install from the checkout. The first is the main one."""
    local: dict[str, str]
    """The folder of each project in the repository, by name. None may come from an index."""
    extras: list[str] = []
    """The extras to install, beside those whose names say that they are for tests."""
    groups: list[str] = []
    """The same for dependency groups."""
    packages: list[str] = []
    """Requirements from CI and from requirements files, and those that the fix removed."""
    system_packages: list[str] = []
    copies: list[tuple[str, str]] = []
    """The source and the target of each file that CI copies into place."""
    build_tools: list[str] = []
    """The main project's build requirements, which its fixes share in the dependencies layer."""
    needs_rust: bool = False
    by_url: list[str] = []
    """The packages that the project takes from a URL. They are in `dropped` too."""

    # Set by autofixes and environment patches.
    uninstalled: list[str] = []
    """The roots whose install failed, and that a `.pth` file puts on the path."""
    vendored: dict[str, str] = {}
    """The project's modules of which other packages hold copies, with their paths in the image."""
    added: list[str] = []
    """Requirements to install as well."""
    install_variables: dict[str, str] = {}
    """Those of `variables` that an environment patch has set. They hold for every install."""
    insisted: list[str] = []
    """The packages that an environment patch asks for, which no autofix may change."""
    loosened: list[str] = []
    """The packages whose declared version limits are ignored."""
    overridden: list[str] = []
    """Requirements that replace what the project and its dependencies ask for."""
    dropped: list[str] = []
    """The packages to leave out, whatever requires them."""
    restored: list[str] = []
    """The very large packages to install after all, because a test imports them."""
    late: list[str] = []
    """The packages that may be younger than the cutoff, such as those that a model pinned."""
    nearest: list[str] = []
    """Requirements that the index cannot meet on the day. Each takes the nearest release."""
    may_stack: bool = True
    """False once another spec's layers have turned out to hold a copy of the project."""
    bare: bool = False
    """Whether to leave out the extras and groups, except for pytest's plugins."""

    # Set when the dependencies are resolved.
    described: dict[str, ProjectMetadata] = {}
    """The metadata of each root, with what only building the project reveals."""
    pins: list[str] = []
    """Every third-party package, as `name==version`."""
    imports: list[str] = []
    """Modules to import once, so that the image holds their bytecode."""
    reused_layers: list[Layer] = []
    """The layers of another spec, on which this one installs only what differs."""

    @property
    def cutoff(self) -> date:
        """Return the first day whose uploads to the index are ignored.

        That is the day after the fix, unless this Python or the runner's pytest was not usable
        by then.
        """
        released = max(PYTHONS[self.python].first_day, PYTHONS[OLDEST_PREFERRED].first_day)
        return max(self.day + timedelta(days=1), released + _TIME_UNTIL_USABLE)

    def project(self, tree: Tree, root: str) -> ProjectMetadata:
        """Return a project's metadata: as it was resolved, or else as its manifests have it."""
        return self.described.get(root) or read_project(tree, root)

    def leaving_out(self, by_url: Iterable[str]) -> Self:
        """Return the spec with these names barred from the index, where a stranger may own them."""
        new = sorted(set(by_url) - set(self.by_url) - ALWAYS_INSTALLED)
        return self.but(by_url=self.by_url + new, dropped=self.dropped + new)
