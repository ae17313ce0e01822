"""Pinning a spec's dependencies to the versions of the fix's day, with uv in a sandbox."""

import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from bugquarry.git import Tree
from envbuilder.docker import sandbox
from envbuilder.docker.base import base_recipe
from envbuilder.docker.checkout import checkout_script, send_checkout
from envbuilder.docker.images import ImageBuilder, StepFailed
from envbuilder.docker.install_steps import InstallStep, run_step
from envbuilder.languages.python import building, layers, layout, requirements
from envbuilder.languages.python.dependencies import DeclaredRequirements, collect_requirements
from envbuilder.languages.python.dev_tools import unused_tools
from envbuilder.languages.python.install_autofix import autofix_install
from envbuilder.languages.python.knowledge import KNOWLEDGE
from envbuilder.languages.python.lock_files import locked_pins
from envbuilder.languages.python.manifests import (
    ProjectMetadata,
    with_built_metadata,
    with_listed_metadata,
)
from envbuilder.languages.python.requirements import name_of, names_of
from envbuilder.languages.python.spec import PythonSpec
from envbuilder.languages.python.stacking import stacked
from envbuilder.languages.python.templates import render_template
from envbuilder.languages.python.versions import WITHOUT_EDITABLE_INSTALLS

MAX_RESOLVE_ROUNDS = 40
MAX_IMPORTS = 100
_OLDEST_USABLE = {"pytest": "4.6", "pytest-cov": "2.4"}
"""Many older ones do not run on Python 3.8, or lack an option that the runner gives."""
_STEP_NAME = "Resolving dependencies"
_RESULT_MARKER = "=== result ==="
"""The line that separates a script's log from its result."""


def resolve(
    spec: PythonSpec, tree: Tree, images: ImageBuilder, known: Sequence[PythonSpec]
) -> PythonSpec:
    """Return the spec with every dependency pinned, applying autofixes while uv fails.

    `known` holds the repository's resolved specs, one of whose layers the result may share.
    """
    for _ in range(MAX_RESOLVE_ROUNDS):
        image = images.build(
            base_recipe(images.docker).adding(*layers.tools(spec), *layers.system(spec))
        )
        spec, declared = _read_all_metadata(spec, tree, images, image)
        done = _run_uv_compile(spec, declared, tree, images, image)
        log, _, result = done.output.partition(_RESULT_MARKER)
        images.attempt_log.record("resolve", log or "Resolved.")
        if done.status == 0:
            pinned = _with_pins(spec, declared, result, tree)
            return stacked(pinned, spec, known, images.docker)
        autofix = autofix_install(spec, declared, log)
        if not autofix:
            break
        spec = autofix.spec
        images.attempt_log.record("autofix", autofix.note)
    raise StepFailed(_STEP_NAME, log)


def _read_all_metadata(
    spec: PythonSpec, tree: Tree, images: ImageBuilder, image: str
) -> tuple[PythonSpec, DeclaredRequirements]:
    """Return the spec with each project's full metadata, and what the projects require."""
    described = dict(spec.described)

    def read_metadata(root: str) -> ProjectMetadata:
        if root not in described:
            project = spec.project(tree, root)
            if project.dynamic:
                project = _build_metadata(project, root, spec, tree, images, image)
            described[root] = project
        return described[root]

    declared = collect_requirements(spec, tree, read_metadata)
    roots_by_name = {project.name: root for root, project in described.items() if project.name}
    spec = spec.but(described=described, roots=declared.roots, local=spec.local | roots_by_name)
    return spec, declared


def _build_metadata(
    project: ProjectMetadata,
    root: str,
    spec: PythonSpec,
    tree: Tree,
    images: ImageBuilder,
    image: str,
) -> ProjectMetadata:
    """Build a project to learn its requirements. If that fails, read what its files spell out.

    This container sees the fix, so it gets no cache and never becomes an image.
    """
    images.attempt_log.begin("reading the project's requirements")
    script = checkout_script(tree.commit) + render_template(
        "describe.sh.j2",
        root=root,
        editable=spec.python != WITHOUT_EDITABLE_INSTALLS,
        cutoff=layers.build_cutoff(spec),
        exports=layers.exports(spec, tree),
        options=building.build_system(tree, root).uv_options,
        result=_RESULT_MARKER,
    )

    @contextmanager
    def start_sandbox() -> Iterator[sandbox.Sandbox]:
        with sandbox.installer(images.docker, image, volumes=["/testbed"]) as box:
            send_checkout(box, tree)
            yield box

    step = InstallStep("Reading the project's requirements", script, start_sandbox)
    with run_step(step, images.attempt_log) as (_, done):
        log, _marker, metadata = done.output.partition(_RESULT_MARKER + "\n")
    images.attempt_log.record("describe", log or "Built the project's metadata.")
    if done.status == 0:
        return with_built_metadata(project, metadata)
    return with_listed_metadata(project, tree, root)


def _run_uv_compile(
    spec: PythonSpec, declared: DeclaredRequirements, tree: Tree, images: ImageBuilder, image: str
) -> sandbox.Exit:
    images.attempt_log.begin("resolving dependencies")
    wanted = _wanted_requirements(spec, declared)
    excluded = _excluded_packages(spec)
    files = {
        "wanted.in": wanted,
        "excludes.txt": excluded,
        "overrides.txt": _overrides(spec, declared),
        "pins.txt": locked_pins(tree, spec.roots[0]),
    }
    script = render_template(
        "resolve.sh.j2",
        exports=layers.exports(spec),
        folder=sandbox.SCRATCH,
        cutoff=spec.cutoff,
        late=spec.late,
        nearest=[_searches_near(line, declared) for line in spec.nearest],
        result=_RESULT_MARKER,
    )

    @contextmanager
    def start_sandbox() -> Iterator[sandbox.Sandbox]:
        with sandbox.installer(images.docker, image, cache=images.cache) as box:
            box.put({name: "\n".join(lines).encode() for name, lines in files.items()})
            yield box

    projects = tuple(sorted(names_of(wanted) - {"", *excluded}))
    step = InstallStep(_STEP_NAME, script, start_sandbox, projects=projects, repeatable=True)
    with run_step(step, images.attempt_log) as (_, done):
        return done


def _searches_near(line: str, declared: DeclaredRequirements) -> list[tuple[str, str]]:
    """Return requirements to try in turn, each with the end of its range that is nearest.

    The last earlier release of the same series is best. Otherwise a later one is, as code often
    needs something that the missing release brought.
    """
    name = name_of(line)
    same_name = [each for each in declared.core + declared.optional if name_of(each) == name]
    extras = {extra for each in requirements.parse_all(same_name) for extra in each.extras}
    if extras:
        name += f"[{','.join(sorted(extras))}]"
    lowest = re.search(r"(==|>=?|~=)(\d[\w.!]*\w|\d)", line)
    if not lowest:
        return [(name, "lowest")]
    version = lowest[2]
    searches = [(f"{name}>={version}", "lowest"), (f"{name}<={version}", "highest")]
    if lowest[1] == "==":
        series = ".".join(version.split(".")[:2])
        searches.insert(0, (f"{name}>={series},<={version}", "highest"))
    return searches


def _wanted_requirements(spec: PythonSpec, declared: DeclaredRequirements) -> list[str]:
    optional = declared.optional
    if spec.bare:
        optional = [line for line in optional if "pytest" in name_of(line)]
    wanted = requirements.without_limits([*declared.core, *optional], spec.loosened)
    wanted += [*spec.added, "pytest", "pip", "setuptools"]
    chosen = names_of(line for line in spec.added if "==" in line)
    names = names_of(wanted) - chosen
    wanted += [f"{name}>={version}" for name, version in _OLDEST_USABLE.items() if name in names]
    return list(dict.fromkeys(wanted))


def _excluded_packages(spec: PythonSpec) -> list[str]:
    heavy = [name for name in KNOWLEDGE.heavy if name not in spec.restored]
    return [name for name in [*spec.local, *spec.dropped, *heavy] if requirements.parse(name)]


def _overrides(spec: PythonSpec, declared: DeclaredRequirements) -> list[str]:
    """Return the project's overrides and the spec's. Where both name a package, the spec wins."""
    replaced = names_of(spec.overridden)
    kept = [line for line in declared.overrides if name_of(line) not in replaced]
    return kept + spec.overridden


def _with_pins(
    spec: PythonSpec, declared: DeclaredRequirements, uv_output: str, tree: Tree
) -> PythonSpec:
    """Read uv's lines, each of which is like `name==1.0  # via one, two, -r wanted.in`."""
    required_by = {}
    for line in uv_output.splitlines():
        pin, _, dependents = line.partition("# via ")
        if requirements.PIN.fullmatch(pin.strip()):
            names = [name.strip() for name in dependents.split(",")]
            required_by[pin.strip()] = [name for name in names if name and name[0] != "-"]
    by_name = {name_of(pin): names for pin, names in required_by.items()}
    unused = unused_tools(by_name, names_of([*declared.core, *spec.added]), tree)
    pins = sorted(pin for pin in required_by if name_of(pin) not in unused)
    if not spec.restored:
        pins = [pin for pin in pins if not pin.startswith("nvidia-")]
    return spec.but(pins=pins, imports=_most_imported(spec, tree))


def _most_imported(spec: PythonSpec, tree: Tree) -> list[str]:
    """Return the third-party modules that the project and its tests import most."""
    not_third_party = set(sys.stdlib_module_names)
    not_third_party |= {path.removesuffix(".py").split("/")[0] for path in tree.paths}
    for root in spec.roots:
        not_third_party |= {package.split("/")[0] for package in layout.packages(tree, root)}
    counts: Counter[str] = Counter()
    for path, statement in tree.grep("^(from|import) [A-Za-z][A-Za-z0-9_.]*", "*.py"):
        module = statement.split()[1]
        is_relevant = layout.is_product(path) or "test" in path
        if is_relevant and module.split(".")[0] not in not_third_party:
            counts[module] += 1
    return sorted(module for module, _ in counts.most_common(MAX_IMPORTS))
