"""Pinning a plan's dependencies to the commit's day, with uv in a sandbox."""

import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from bugquarry.git import Tree
from bugquarry.paths import join
from bugquarry.templates import render
from envbuilder.docker import sandbox
from envbuilder.docker.base import base_recipe
from envbuilder.docker.checkout import checkout_script, send_checkout
from envbuilder.docker.images import ImageBuilder, StepFailed
from envbuilder.docker.network.control import Step, run_step
from envbuilder.languages.python import layers, layout, requirements
from envbuilder.languages.python.install_autofix import mend_install
from envbuilder.languages.python.knowledge import KNOWLEDGE
from envbuilder.languages.python.manifests import Project, with_metadata
from envbuilder.languages.python.requirements import name_of
from envbuilder.languages.python.spec import Needs, PythonSpec, gather

MAX_RESOLVE_ROUNDS = 40
MAX_IMPORTS = 100
_STEP = "Resolving dependencies"
_RESULT = "=== result ==="


def resolve(
    spec: PythonSpec, tree: Tree, images: ImageBuilder, known: Sequence[PythonSpec]
) -> PythonSpec:
    for _ in range(MAX_RESOLVE_ROUNDS):
        image = images.build(base_recipe(images.docker).adding(*layers.tools(spec)))
        spec, needs = _described(spec, tree, images, image)
        done = _compile(spec, needs, tree, images, image)
        log, _, result = done.output.partition(_RESULT)
        images.attempt_log.record("resolve", log or "Resolved.")
        if done.status == 0:
            return _pinned(spec, result, tree, known)
        error = StepFailed(_STEP, log)
        autofix = mend_install(spec, needs, log)
        if not autofix:
            break
        spec, note = autofix
        images.attempt_log.record("mend", note)
    raise error


def _described(
    spec: PythonSpec, tree: Tree, images: ImageBuilder, image: str
) -> tuple[PythonSpec, Needs]:
    described = dict(spec.described)

    def describe(root: str) -> Project:
        if root not in described:
            project = spec.project(tree, root)
            if project.dynamic:
                project = _build_metadata(project, root, spec, tree, images, image)
            described[root] = project
        return described[root]

    needs = gather(spec, tree, describe)
    names = {project.name: root for root, project in described.items() if project.name}
    return spec.but(described=described, roots=needs.roots, local=spec.local | names), needs


def _build_metadata(
    project: Project, root: str, spec: PythonSpec, tree: Tree, images: ImageBuilder, image: str
) -> Project:
    """This container sees the fix, so it gets no cache and never becomes an image."""
    images.attempt_log.begin("reading the project's requirements")
    script = checkout_script(tree.commit) + render(
        "envbuilder.languages.python",
        "describe.sh.j2",
        root=root,
        cutoff=layers.build_cutoff(spec),
        version=layers.version(tree),
        result=_RESULT,
    )

    @contextmanager
    def start() -> Iterator[sandbox.Sandbox]:
        with sandbox.installer(images.docker, image, volumes=["/testbed"]) as box:
            send_checkout(box, tree)
            yield box

    step = Step("Reading the project's requirements", script, start)
    with run_step(step, images.attempt_log) as (_, done):
        log, _marker, metadata = done.output.partition(_RESULT + "\n")
    images.attempt_log.record("describe", log or "Built the project's metadata.")
    if done.status == 0:
        return with_metadata(project, metadata)
    listed = requirements.read_file(tree, join(root, "requirements.txt"))
    return project.but(requires=project.requires + listed, dynamic=False)


def _compile(
    spec: PythonSpec, needs: Needs, tree: Tree, images: ImageBuilder, image: str
) -> sandbox.Exit:
    images.attempt_log.begin("resolving dependencies")
    optional = [line for line in needs.optional if not spec.bare or "pytest" in name_of(line)]
    lines = [*needs.core, *optional, *spec.added, "pytest", "pip", "setuptools"]
    wanted = (re.split("[<>=!~]", n)[0] if name_of(n) in spec.loosened else n for n in lines)
    heavy = [name for name in KNOWLEDGE.heavy if name not in spec.restored]
    overruled = set(map(name_of, spec.overridden))
    overrides = [line for line in needs.overrides if name_of(line) not in overruled]
    files = {
        "wanted.in": dict.fromkeys(wanted),
        "excludes.txt": list(filter(requirements.parse, [*spec.local, *spec.dropped, *heavy])),
        "overrides.txt": [*overrides, *spec.overridden],
        "pins.txt": requirements.locked(tree, spec.roots[0]),
    }
    script = render(
        "envbuilder.languages.python",
        "resolve.sh.j2",
        folder=sandbox.SCRATCH,
        cutoff=spec.cutoff,
        late=spec.late,
        result=_RESULT,
    )

    @contextmanager
    def start() -> Iterator[sandbox.Sandbox]:
        with sandbox.installer(images.docker, image, cache=images.cache) as box:
            box.put({name: "\n".join(lines).encode() for name, lines in files.items()})
            yield box

    projects = tuple(sorted(set(filter(None, map(name_of, lines))) - set(files["excludes.txt"])))
    step = Step(_STEP, script, start, projects=projects, repeatable=True)
    with run_step(step, images.attempt_log) as (_, done):
        return done


def _pinned(spec: PythonSpec, result: str, tree: Tree, known: Sequence[PythonSpec]) -> PythonSpec:
    pins = sorted(filter(requirements.PIN.fullmatch, result.split()))
    if not spec.restored:
        pins = [pin for pin in pins if not pin.startswith("nvidia-")]
    twin = next((other for other in known if other.pins == pins), None)
    if twin and twin.python == spec.python:  # The same layer, so the same image.
        return spec.but(pins=pins, imports=twin.imports, day=twin.day)
    return spec.but(pins=pins, imports=_imports(spec, tree))


def _imports(spec: PythonSpec, tree: Tree) -> list[str]:
    """The third-party modules that the project imports most."""
    own = {part for path in tree.paths for part in path.removesuffix(".py").split("/")[:1]}
    own |= {path.split("/")[0] for root in spec.roots for path in layout.packages(tree, root)}
    found = tree.grep("^(from|import) [A-Za-z][A-Za-z0-9_.]*", "*.py")
    modules = Counter(
        text.split()[1] for path, text in found if layout.is_product(path) or "test" in path
    )
    foreign = [
        module
        for module, _ in modules.most_common()
        if (top := module.split(".")[0]) not in own and top not in sys.stdlib_module_names
    ]
    return sorted(foreign[:MAX_IMPORTS])
