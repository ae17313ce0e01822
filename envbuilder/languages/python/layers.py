"""A plan's layers. All but the last hold third-party code alone, and are shared."""

import json
import re
import shlex
from datetime import date
from typing import NamedTuple

from bugquarry.git import Tree, git
from bugquarry.templates import render
from envbuilder.docker.base import BASE_PACKAGES
from envbuilder.docker.checkout import KEEP_WHAT_WAS_MADE, checkout_script
from envbuilder.docker.recipe import TESTBED, Layer
from envbuilder.docker.system_packages import system_layer
from envbuilder.languages.protocols import Split
from envbuilder.languages.python import building, layout, vendoring
from envbuilder.languages.python.in_image.rebuild import VERSION_VARIABLES
from envbuilder.languages.python.spec import PythonSpec
from envbuilder.languages.python.versions import PYTHONS
from envbuilder.languages.rust import layers as rust

_PATH = "/opt/project/bin:/opt/env/bin:/opt/tools/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_EDITABLE_INSTALLS_WORK = date(2023, 6, 1)
_SHARED_TOOLS = "/opt/build"
_CARGO = {"CARGO_HOME": "/opt/project/cargo", "CARGO_TARGET_DIR": "/opt/project/cargo/target"}


class _Build(NamedTuple):
    root: str
    tools: str
    """The virtual environment that holds `requires`."""
    requires: list[str]
    system: building.BuildSystem


def tools(spec: PythonSpec) -> list[Layer]:
    """Return the layers with the interpreter, uv, Rust if it is needed, and system packages."""
    folders = ["/opt/python", "/opt/tools"]
    script = _script("python.sh.j2", exact=PYTHONS[spec.python].exact, python=spec.python)
    stack = []
    if spec.vendored:
        packages = tuple(name for name in BASE_PACKAGES if name != "python3-pip")
        stack.append(system_layer(packages, name="base"))
        script = _script("borrowed_pip.sh.j2", script=script)
        script += vendoring.removal(spec.vendored, folders)
    stack.append(Layer(name="python", script=script, folders=tuple(folders)))
    if spec.needs_rust:
        stack += [rust.tools(), rust.toolchain(rust.FETCHING_CARGO)]
    if spec.system_packages:
        stack.append(system_layer(tuple(spec.system_packages)))
    return stack


def dependencies(spec: PythonSpec) -> Layer:
    """Return the layer with the pinned packages, and with the main project's build tools."""
    return Layer(
        name="dependencies",
        script=_script(
            "dependencies.sh.j2",
            python=spec.python,
            cutoff=build_cutoff(spec),
            late=spec.late,
            pins=spec.pins,
            imports=spec.imports,
            build_tools=spec.build_tools,
            remove_vendored=vendoring.removal(spec.vendored, ["/opt/env"]),
        ),
        folders=("/opt/env", _SHARED_TOOLS),
        variables={
            "PATH": f"{_PATH}:/opt/rust/bin" if spec.needs_rust else _PATH,
            "VIRTUAL_ENV": "/opt/env",
            "TIKTOKEN_CACHE_DIR": "/opt/env/share/tiktoken",
            "LANG": "C.UTF-8",
        },
    )


def task(spec: PythonSpec, split: Split, environment_patches: str) -> Layer:
    """Return the layer with the base commit, installed as editable."""
    base = split.change.base
    roots = [
        root
        for root in spec.roots
        if building.is_installable(base, root) and root not in spec.uninstalled
    ]
    builds = [_build(spec, split, root, number) for number, root in enumerate(roots)]
    on_the_path = [_in_testbed(root) for root in spec.roots if root not in roots]
    crates = [_in_testbed(path) for root in roots for path in building.crates(base, root)]
    notes = [f"Not installed, and only on the path: {root}" for root in on_the_path]
    notes += [f"Left out, as the project takes it from a URL: {name}" for name in spec.by_url]
    copies = (
        shlex.join(["install", "-D", "--", f"{TESTBED}/{source}", target])
        for source, target in spec.copies
    )
    script = _script(
        "task.sh.j2",
        python=spec.python,
        cutoff=build_cutoff(spec),
        version=version(base),
        version_variables=VERSION_VARIABLES,
        notes=notes,
        builds=builds,
        tools_by_root=json.dumps({build.root: build.tools for build in builds}),
        on_the_path=on_the_path,
        crates=crates if spec.needs_rust else [],
        own_files=_own_files(spec, split)[:200],
        remove_vendored=vendoring.removal(spec.vendored, ["/opt/project"]),
        refuse_vendored=vendoring.refusal(vendoring.own_modules(base, spec.roots)),
        copies="\n".join(copies),
        environment_patches=environment_patches,
        day=spec.cutoff,
    )
    return Layer(
        name="task",
        script=checkout_script(base.commit) + script + KEEP_WHAT_WAS_MADE,
        folders=() if environment_patches else (TESTBED, "/opt/project", _SHARED_TOOLS, "/root"),
        variables=spec.variables | (_CARGO if spec.needs_rust else {}),
        needs_checkout=True,
    )


def _build(spec: PythonSpec, split: Split, root: str, number: int) -> _Build:
    requires = building.tools_for(split.change, root)
    is_shared = bool(requires) and requires == spec.build_tools
    folder = _SHARED_TOOLS if is_shared else f"/opt/project/build-{number}"
    system = building.build_system(split.change.base, root)
    return _Build(_in_testbed(root), folder, requires, system)


def _own_files(spec: PythonSpec, split: Split) -> list[str]:
    """Return files by which a published copy of the project shows in `site-packages`."""
    base = split.change.base
    packages = (name for root in spec.roots for name in layout.packages(base, root))
    changed = (
        layout.module_name(base, path).replace(".", "/")
        for path in split.source_paths
        if path.endswith(".py") and layout.is_product(path) and not path.endswith("setup.py")
    )
    return [*(f"{name}.py" for name in changed), *(f"{name}/__init__.py" for name in packages)]


def _in_testbed(path: str) -> str:
    return f"{TESTBED}/{path}".rstrip("/")


def build_cutoff(spec: PythonSpec) -> date:
    """The day from which build tools come."""
    return max(spec.cutoff, _EDITABLE_INSTALLS_WORK)


def version(tree: Tree) -> str:
    """For build tools that would read it from tags, which the image's checkout lacks."""
    tag = git(tree.clone, "describe", "--tags", "--abbrev=0", tree.commit, accept=(0, 128))
    found = re.search(rb"\d+(\.\d+)+", tag)
    return found[0].decode() if found else "0.0.0"


def _script(name: str, **values: object) -> str:
    return render("envbuilder.languages.python", name, **values)
