"""Inferring the environment spec for a fix from the project's manifests and CI."""

import re
from datetime import date

from bugquarry.git import Tree
from bugquarry.paths import join
from envbuilder.docker.recipe import USUAL_PLATFORM
from envbuilder.languages import services
from envbuilder.languages.protocols import Split
from envbuilder.languages.python import building, layout, requirements, versions
from envbuilder.languages.python.ci_job import read_test_job
from envbuilder.languages.python.dependencies import DeclaredRequirements, collect_requirements
from envbuilder.languages.python.django_command import settings_for_pytest
from envbuilder.languages.python.installs import read_installs
from envbuilder.languages.python.manifests import read_project
from envbuilder.languages.python.requirements import name_of, names_of, names_with_urls
from envbuilder.languages.python.spec import PythonSpec

MAX_PROJECTS = 1000
MAX_ROOTS_FROM_CI = 10
_REQUIREMENTS_FILE = re.compile(
    r"(?:requirements/|tests?/)?(?:(?:dev|tests?)[-_])?(?:requirements)?"
    r"(?:[-_.]?(?:dev|tests?|testing|base))?(?<=\w)\.txt"
)
_STRING_WITHOUT_URL = re.compile(r"""['"](\w[^'"@\n]*)['"]""")


def make_spec(split: Split, platform: str = USUAL_PLATFORM) -> PythonSpec:
    """Return the environment spec for a fix, with no version pinned yet.

    It reads the fix's manifests, as the fix may need a package that the base did not.
    """
    base = split.change.base
    fix = split.change.fix
    roots = _changed_projects(split)
    spec = _read_spec(fix, roots, platform)
    declared = collect_requirements(spec, fix)
    spec = spec.but(
        roots=declared.roots,
        packages=spec.packages + _removed_by_the_fix(base, roots, declared),
        build_tools=building.build_requirements(split.change, declared.roots[0]),
        needs_rust=any(building.cargo_manifests(base, root) for root in declared.roots),
    )
    return spec.leaving_out(set(declared.by_url) - _named_in_setup_scripts(fix, declared.roots))


def _changed_projects(split: Split) -> list[str]:
    """Return the roots of the projects whose code or tests the fix changed.

    Docs, examples and scripts count only if nothing else changed.
    """
    fix = split.change.fix
    changed = [*split.test_paths, *split.source_paths]
    modules = [path for path in changed if path.endswith(".py") and path in fix]
    main = [path for path in modules if path in split.test_paths or layout.is_product(path)]
    roots = [layout.project_root(fix, path) for path in main or modules]
    return list(dict.fromkeys(roots)) or [""]


def _read_spec(tree: Tree, roots: list[str], platform: str) -> PythonSpec:
    """Return the spec as far as one commit's manifests and CI state it."""
    ci_job = read_test_job(tree, roots[0])
    installs = read_installs(tree, ci_job)
    all_roots = layout.project_roots(tree)[:MAX_PROJECTS]
    packages = list(installs.packages)
    if not packages or not all_roots or not ci_job.title:
        for path in _requirements_files(tree, roots):
            packages += requirements.read_file(tree, path)
    pythons = versions.allowed([read_project(tree, root).requires_python for root in roots])
    named_pythons = ci_job.inputs.get("python-version") or [tree.read(".python-version")]
    day = min(tree.date.date(), date.today())  # noqa: DTZ011
    with_services = services.patch_for(ci_job.services, ci_job.variables)
    return PythonSpec(
        python=versions.choose(pythons, named_pythons, day),
        pythons=pythons,
        ci_pythons=versions.named_in(named_pythons),
        day=day,
        platform=platform,
        roots=list(dict.fromkeys(roots + installs.roots[:MAX_ROOTS_FROM_CI])),
        local=_roots_by_name(tree, all_roots),
        extras=sorted(installs.extras),
        groups=sorted(installs.groups),
        packages=_without_redundant_urls(tree, roots, packages),
        system_packages=sorted({*ci_job.system_packages(), *with_services.system_packages}),
        variables=ci_job.variables | settings_for_pytest(ci_job) | with_services.variables,
        copies=ci_job.copies(tree),
    )


def _roots_by_name(tree: Tree, roots: list[str]) -> dict[str, str]:
    found = {}
    for root in roots:
        name = read_project(tree, root).name
        if name:
            found[name] = root
    return found


def _requirements_files(tree: Tree, roots: list[str]) -> list[str]:
    """Return the projects' requirements files for running, testing and development."""
    candidates = [path for path in tree.paths if "requirements" in path]
    files = []
    for root in roots:
        prefix = join(root, "")
        for path in candidates:
            if path.startswith(prefix) and _REQUIREMENTS_FILE.fullmatch(path.removeprefix(prefix)):
                files.append(path)
    return files


def _without_redundant_urls(tree: Tree, roots: list[str], lines: list[str]) -> list[str]:
    """Return the lines, without URLs for packages that `requirements.txt` takes from the index."""
    own_lines = []
    for root in roots:
        own_lines += requirements.read_file(tree, join(root, "requirements.txt"))
    from_index = names_of(line for line in own_lines if line in lines) - names_with_urls(own_lines)
    return [line for line in lines if not (_has_url(line) and name_of(line) in from_index)]


def _has_url(line: str) -> bool:
    requirement = requirements.parse(line)
    return bool(requirement and requirement.url)


def _removed_by_the_fix(base: Tree, roots: list[str], declared: DeclaredRequirements) -> list[str]:
    """Return the requirements that only the base has. Its code still imports them."""
    remaining = names_of(declared.core + declared.optional)
    removed = []
    for root in roots:
        requires = read_project(base, root).requires
        removed += [line for line in requires if name_of(line) not in remaining]
    return removed


def _named_in_setup_scripts(tree: Tree, roots: list[str]) -> set[str]:
    """Return the names that a `setup.py` may take from the index. Only building it will tell."""
    scripts = [
        tree.read(join(root, "setup.py")) for root in roots if read_project(tree, root).dynamic
    ]
    quoted = _STRING_WITHOUT_URL.findall("\n".join(scripts))
    return {name_of(requirement.name) for requirement in requirements.parse_all(quoted)}
