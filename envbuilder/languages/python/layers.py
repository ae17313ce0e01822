"""The image layers for a Python spec. All but the last hold only third-party code, and are shared.

An image's tag is a hash of its layers' scripts, so any change to a script's text means new images.
"""

import json
import re
import shlex
from datetime import date
from typing import NamedTuple

from bugquarry.git import Tree, git
from bugquarry.patches import Change
from envbuilder.docker.base import BASE_PACKAGES
from envbuilder.docker.checkout import IGNORE_INSTALLED_FILES, checkout_script
from envbuilder.docker.recipe import TESTBED, Layer
from envbuilder.docker.system_packages import system_layer
from envbuilder.languages.protocols import Split
from envbuilder.languages.python import building, layout, vendoring
from envbuilder.languages.python.in_image.build import VERSION_VARIABLES
from envbuilder.languages.python.spec import PythonSpec
from envbuilder.languages.python.templates import render_template
from envbuilder.languages.python.versions import PYTHONS, WITHOUT_EDITABLE_INSTALLS
from envbuilder.languages.rust import layers as rust

COPY_IN_A_LOWER_LAYER = "a lower layer may hold a copy of"
_PATH = "/opt/project/bin:/opt/env/bin:/opt/tools/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_EDITABLE_INSTALLS_WORK_SINCE = date(2023, 6, 1)
_SHARED_BUILD_TOOLS = "/opt/build"
_MAX_OWN_FILES = 200
_JOB_VARIABLES = {"CMAKE_BUILD_PARALLEL_LEVEL": "3", "CARGO_BUILD_JOBS": "3"}
"""These tools would start a compiler for each core, which overruns the memory cap on a big host."""
_CARGO_VARIABLES = {
    "CARGO_HOME": "/opt/project/cargo",
    "CARGO_TARGET_DIR": "/opt/project/cargo/target",
}


class _ProjectBuild(NamedTuple):
    """How the task layer installs one project."""

    root: str
    tools: str
    """The virtual environment that holds `requires`."""
    requires: list[str]
    system: building.BuildSystem


def shared(spec: PythonSpec) -> list[Layer]:
    """Return the layers between the base and the task's own, which other tasks can share."""
    return [*tools(spec), *on_the_tools(spec)]


def on_the_tools(spec: PythonSpec) -> list[Layer]:
    """Return the layers with the project's system packages and Python packages."""
    missing = [layer for layer in system(spec) if layer not in spec.reused_layers]
    return [*spec.reused_layers, *missing, dependencies(spec)]


def system(spec: PythonSpec) -> list[Layer]:
    """Return the layer of system packages, in a list that may be empty."""
    if not spec.system_packages:
        return []
    return [system_layer(tuple(spec.system_packages))]


def tools(spec: PythonSpec) -> list[Layer]:
    """Return the layers with the interpreter and uv, and with Rust if it is needed."""
    folders = ["/opt/python", "/opt/tools"]
    script = render_template("python.sh.j2", exact=PYTHONS[spec.python].exact, python=spec.python)
    layers = []
    if spec.vendored:
        packages = tuple(name for name in BASE_PACKAGES if name != "python3-pip")
        layers.append(system_layer(packages, name="base"))
        script = render_template("temporary_pip.sh.j2", script=script)
        script += vendoring.removal_script(spec.vendored, folders)
    layers.append(Layer(name="python", script=script, folders=tuple(folders)))
    if spec.needs_rust:
        layers += [rust.tools(), rust.toolchain(rust.FETCHING_CARGO)]
    return layers


def dependencies(spec: PythonSpec) -> Layer:
    """Return the layer with the pinned packages, and with the main project's build tools."""
    script = render_template(
        "dependencies.sh.j2",
        exports=exports(spec),
        python=spec.python,
        cutoff=build_cutoff(spec),
        late=spec.late,
        pins=spec.pins,
        has_reused_layers=bool(spec.reused_layers),
        imports=spec.imports,
        build_tools=spec.build_tools if spec.python != WITHOUT_EDITABLE_INSTALLS else [],
        remove_vendored=vendoring.removal_script(spec.vendored, ["/opt/env"]),
    )
    variables = {
        "PATH": _PATH,
        "VIRTUAL_ENV": "/opt/env",
        "TIKTOKEN_CACHE_DIR": "/opt/env/share/tiktoken",
        "LANG": "C.UTF-8",
    }
    if spec.needs_rust:
        variables["PATH"] += ":/opt/rust/bin"
    folders = ("/opt/env", _SHARED_BUILD_TOOLS)
    return Layer(name="dependencies", script=script, folders=folders, variables=variables)


def task(spec: PythonSpec, split: Split, environment_patches: str) -> Layer:
    """Return the layer with the base commit, installed as editable."""
    script = checkout_script(split.change.base.commit)
    script += _install_script(spec, split, environment_patches)
    script += IGNORE_INSTALLED_FILES
    folders: tuple[str, ...] = (TESTBED, "/opt/project", _SHARED_BUILD_TOOLS, "/root")
    if environment_patches:
        folders = ()  # A model's script may write anywhere.
    # The image keeps the limits on jobs, for the builds after a patch.
    jobs = {name: spec.install_variables.get(name, value) for name, value in _JOB_VARIABLES.items()}
    variables = spec.variables | jobs
    if spec.needs_rust:
        variables |= _CARGO_VARIABLES
    return Layer(
        name="task", script=script, folders=folders, variables=variables, needs_checkout=True
    )


def build_cutoff(spec: PythonSpec) -> date:
    """Return the cutoff for build tools, which must be new enough to make editable installs."""
    return max(spec.cutoff, _EDITABLE_INSTALLS_WORK_SINCE)


def exports(spec: PythonSpec, project: Tree | None = None) -> list[str]:
    """Return each `NAME=value` for an install. To build the `project`, they give its version."""
    variables = dict(_JOB_VARIABLES)
    if project:
        variables |= dict.fromkeys(VERSION_VARIABLES, _version_from_tags(project))
    variables |= spec.install_variables
    return [f"{name}={value}" for name, value in variables.items()]


def _version_from_tags(tree: Tree) -> str:
    """Return the version in a commit's nearest tag. The image's checkout has no tags to read."""
    tag = git(tree.clone, "describe", "--tags", "--abbrev=0", tree.commit, accept=(0, 128))
    found = re.search(rb"\d+(\.\d+)+", tag)
    if not found:
        return "0.0.0"
    return found[0].decode()


def _install_script(spec: PythonSpec, split: Split, environment_patches: str) -> str:
    base = split.change.base
    installed = [
        root
        for root in spec.roots
        if building.is_installable(base, root) and root not in spec.uninstalled
        if spec.python != WITHOUT_EDITABLE_INSTALLS
    ]
    on_the_path = {
        _in_testbed(root): _plain_name(spec.project(base, root).name)
        for root in spec.roots
        if root not in installed
    }
    builds = [
        _project_build(spec, split.change, root, number) for number, root in enumerate(installed)
    ]
    crates = []
    if spec.needs_rust:
        for root in installed:
            crates += [_in_testbed(path) for path in building.cargo_manifests(base, root)]
    notes = [f"Not installed, and only on the path: {root}" for root in on_the_path]
    notes += [f"Left out, as the project takes it from a URL: {name}" for name in spec.by_url]
    copy_commands = [
        shlex.join(["install", "-D", "--", f"{TESTBED}/{source}", target])
        for source, target in spec.copies
    ]
    return render_template(
        "task.sh.j2",
        python=spec.python,
        cutoff=build_cutoff(spec),
        version=_version_from_tags(base),
        exports=exports(spec, base),
        notes=notes,
        has_reused_layers=bool(spec.reused_layers),
        copy_in_a_lower_layer=COPY_IN_A_LOWER_LAYER,
        builds=builds,
        tools_by_root=json.dumps({build.root: build.tools for build in builds}),
        on_the_path=on_the_path,
        crates=crates,
        own_files=_own_files(spec, split)[:_MAX_OWN_FILES],
        remove_vendored=vendoring.removal_script(spec.vendored, ["/opt/project"]),
        refuse_vendored=vendoring.check_script(vendoring.own_modules(base, spec.roots)),
        copies="\n".join(copy_commands),
        environment_patches=environment_patches,
        day=spec.cutoff,
    )


def _project_build(spec: PythonSpec, change: Change, root: str, number: int) -> _ProjectBuild:
    requires = building.build_requirements(change, root)
    if requires and requires == spec.build_tools:
        folder = _SHARED_BUILD_TOOLS
    else:
        folder = f"/opt/project/build-{number}"
    system = building.build_system(change.base, root)
    return _ProjectBuild(_in_testbed(root), folder, requires, system)


def _own_files(spec: PythonSpec, split: Split) -> list[str]:
    """Return files that a published copy of the project would have in `site-packages`."""
    base = split.change.base
    files = []
    for path in split.source_paths:
        if path.endswith(".py") and layout.is_product(path) and not path.endswith("setup.py"):
            files.append(layout.module_name(base, path).replace(".", "/") + ".py")
    for root in spec.roots:
        files += [f"{package}/__init__.py" for package in layout.packages(base, root)]
    return files


def _plain_name(name: str | None) -> str:
    return name if name and re.fullmatch(r"[a-z0-9-]{1,100}", name) else ""


def _in_testbed(path: str) -> str:
    return f"{TESTBED}/{path}".rstrip("/")
