"""The plan for a Python environment, from manifests and CI."""

import re
from collections.abc import Callable, Iterable
from datetime import date, timedelta
from typing import NamedTuple

from packaging.utils import canonicalize_name

from bugquarry.git import Tree
from bugquarry.paths import folders_above, join
from envbuilder.ci.configs import read_ci
from envbuilder.docker.recipe import USUAL_PLATFORM
from envbuilder.languages.protocols import EnvironmentSpec, Split
from envbuilder.languages.python import building, layout, requirements, versions
from envbuilder.languages.python.installs import ALL, RUNS_TESTS, read_installs
from envbuilder.languages.python.manifests import Project, names_with_sources, read_project

MAX_PROJECTS = 1000
INDISPENSABLE = {"pytest", "pip", "setuptools"}
_FOR_TESTS = re.compile(r"(unit-?)?test(s|ing)?|dev(el|elop|elopment)?|default|hatch-test")
_NOT_FOR_TESTS = re.compile(r"docs?|documentation|lint(ing)?|typing|release|examples?|bench\w*")
_REQUIREMENTS_FILE = re.compile(
    r"(?:requirements/|tests?/)?(?:(?:dev|tests?)[-_])?(?:requirements)?"
    r"(?:[-_.]?(?:dev|tests?|testing|base))?(?<=\w)\.txt"
)


class PythonSpec(EnvironmentSpec):
    python: str
    pythons: list[str]
    """The versions that the project allows and that no mend has given up."""
    day: date
    platform: str = USUAL_PLATFORM
    roots: list[str]
    """The projects to install from the checkout."""
    local: dict[str, str]
    """The root of each project in the repository, by name. None may come from an index."""
    extras: list[str] = []
    groups: list[str] = []
    packages: list[str] = []
    system_packages: list[str] = []
    variables: dict[str, str] = {}
    copies: list[tuple[str, str]] = []
    build_tools: list[str] = []
    """The main project's build requirements, which its fixes share in the dependencies layer."""
    needs_rust: bool = False
    by_url: list[str] = []
    """Requirements that the project takes from a URL. They are among the dropped."""
    uninstalled: list[str] = []
    """The roots whose install failed, and that a `.pth` file puts on the path."""
    vendored: dict[str, str] = {}
    """The project's modules of which other packages hold copies, with their places."""

    described: dict[str, Project] = {}
    added: list[str] = []
    loosened: list[str] = []
    overridden: list[str] = []
    dropped: list[str] = []
    restored: list[str] = []
    late: list[str] = []
    """Packages that a model pinned, and that may be younger than the cutoff."""
    bare: bool = False
    """Leave out extras and groups, but for pytest's plugins."""

    pins: list[str] = []
    imports: list[str] = []
    """Modules to import once, so that the image holds their bytecode."""

    @property
    def cutoff(self) -> date:
        """Nothing uploaded later is installed, unless this Python is younger than the commit."""
        usable = versions.PYTHONS[self.python].first_day + timedelta(days=90)
        return max(self.day + timedelta(days=1), usable)

    def project(self, tree: Tree, root: str) -> Project:
        return self.described.get(root) or read_project(tree, root)

    def leaving_out(self, by_url: Iterable[str]) -> "PythonSpec":
        """Return the plan with these names barred from the index, where a stranger may own them."""
        new = sorted(set(by_url) - set(self.by_url) - INDISPENSABLE)
        return self.but(by_url=self.by_url + new, dropped=self.dropped + new)


class Needs(NamedTuple):
    roots: list[str]
    core: list[str]
    optional: list[str]
    overrides: list[str]
    by_url: tuple[str, ...] = ()
    """The names of the requirements that come from a URL, which the other lists omit."""


def make_spec(split: Split, platform: str = USUAL_PLATFORM) -> PythonSpec:
    """It reads the fix's manifests, as the fix may need a package that the base did not."""
    base, fix = split.change.base, split.change.fix
    code = [p for p in [*split.test_paths, *split.source_paths] if p.endswith(".py") and p in fix]
    main = [p for p in code if p in split.test_paths or layout.is_product(p)]
    roots = list(dict.fromkeys(layout.project_root(fix, path) for path in main or code)) or [""]
    job = read_ci(fix, RUNS_TESTS, roots[0])
    installs = read_installs(fix, job)
    projects = {root: read_project(fix, root) for root in layout.project_roots(fix)[:MAX_PROJECTS]}
    pythons = versions.allowed([read_project(fix, root).requires_python for root in roots])
    named = job.inputs.get("python-version") or [fix.read(".python-version")]
    day = min(fix.date.date(), date.today())  # noqa: DTZ011
    files = _requirements_files(fix, roots) if not installs.packages or not projects else []
    listed = installs.packages + [line for f in files for line in requirements.read_file(fix, f)]
    spec = PythonSpec(
        python=versions.choose(pythons, named, day),
        pythons=pythons,
        day=day,
        platform=platform,
        roots=list(dict.fromkeys(roots + installs.roots[:10])),
        local={project.name: root for root, project in projects.items() if project.name},
        extras=sorted(installs.extras),
        groups=sorted(installs.groups),
        packages=_without_side_urls(fix, roots, listed),
        system_packages=job.system_packages(),
        variables=job.variables,
        copies=job.copies(fix),
    )
    needs = gather(spec, fix, lambda root: read_project(fix, root))
    # What the fix stopped needing, the code before it still imports.
    names = set(map(requirements.name_of, needs.core + needs.optional))
    before = (line for root in roots for line in read_project(base, root).requires)
    former = [line for line in before if requirements.name_of(line) not in names]
    return spec.but(
        roots=needs.roots,
        packages=spec.packages + former,
        build_tools=building.tools_for(split.change, needs.roots[0]),
        needs_rust=any(building.crates(base, root) for root in needs.roots),
    ).leaving_out(set(needs.by_url) - _undecided(fix, needs.roots))


def gather(spec: PythonSpec, tree: Tree, describe: Callable[[str], Project]) -> Needs:
    """Every third-party requirement, following the repository's own projects into each other."""
    needs = Needs([], [], [], [])
    seen: set[tuple[str, str]] = set()
    local = dict(spec.local)
    by_url: set[str] = set()
    sourced: set[str] = set()
    from_index: set[str] = set()  # No URL in an extra, a group, a file or CI bars these.

    def take(lines: list[str], into: list[str], extra: str = "") -> None:
        for requirement in requirements.applicable(lines, spec.python, spec.platform, extra):
            name = canonicalize_name(requirement.name)
            root = local.get(name)
            if root is None and (requirement.url or name in sourced):
                if name not in from_index or into is needs.overrides:
                    by_url.add(name)
            elif root is None:
                into.append(str(requirement))
            else:
                for part in ["", *sorted(map(canonicalize_name, requirement.extras))]:
                    visit(root, part, into)

    def visit(root: str, extra: str, into: list[str]) -> None:
        if (root, extra) not in seen:
            seen.add((root, extra))
            project = describe(root)
            sourced.update(names_with_sources(tree, root))
            local.update({project.name: root} if project.name else {})
            needs.roots.extend([] if extra else [root])
            take(project.extras.get(extra, []) if extra else project.requires, into, extra)

    for root in spec.roots:
        visit(root, "", needs.core)
    from_index.update(map(requirements.name_of, needs.core))
    for root in spec.roots:
        for extra in _wanted(describe(root).extras, spec.extras):
            visit(root, extra, needs.optional)
    workspace = (folder for root in spec.roots for folder in folders_above(f"./{root}/_"))
    for folder in dict.fromkeys(workspace):
        project = read_project(tree, folder)
        take(project.overrides, needs.overrides)
        for group in _wanted(project.groups, spec.groups):
            take(project.groups[group], needs.optional)
    take(spec.packages, needs.optional if needs.core else needs.core)
    for lines in (needs.core, needs.optional):
        lines[:] = [line for line in lines if requirements.name_of(line) not in by_url]
    return needs._replace(by_url=tuple(sorted(by_url)))


def _without_side_urls(tree: Tree, roots: list[str], lines: list[str]) -> list[str]:
    """Return the lines, less the URLs of what `requirements.txt` takes from the index alone."""
    files = [join(root, "requirements.txt") for root in roots]
    own = [line for path in files for line in requirements.read_file(tree, path)]
    by_url = {requirements.name_of(line) for line in own if _has_url(line)}
    from_index = {requirements.name_of(line) for line in own if line in lines} - by_url
    return [
        line for line in lines if not (_has_url(line) and requirements.name_of(line) in from_index)
    ]


def _undecided(tree: Tree, roots: list[str]) -> set[str]:
    """Return the names that a `setup.py` may take from the index. Building its metadata tells."""
    scripts = (tree.read(join(r, "setup.py")) for r in roots if read_project(tree, r).dynamic)
    quoted = re.findall(r"""['"](\w[^'"@\n]*)['"]""", "\n".join(scripts))
    return {requirements.name_of(each.name) for each in map(requirements.parse, quoted) if each}


def _has_url(line: str) -> bool:
    requirement = requirements.parse(line)
    return bool(requirement and requirement.url)


def _wanted(offered: dict[str, list[str]], asked: list[str]) -> list[str]:
    return [
        name
        for name in offered
        if name in asked
        or _FOR_TESTS.fullmatch(name)
        or (ALL in asked and not _NOT_FOR_TESTS.fullmatch(name))
    ]


def _requirements_files(tree: Tree, roots: list[str]) -> list[str]:
    return [
        path
        for root in roots
        for path in tree.paths
        if "requirements" in path
        and path.startswith(prefix := join(root, ""))
        and _REQUIREMENTS_FILE.fullmatch(path.removeprefix(prefix))
    ]
