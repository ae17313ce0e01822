"""A plan's layers. All but the last hold third-party code alone, and are shared."""

import json
import re
import shlex
from datetime import date
from typing import NamedTuple

from bugquarry.git import Tree, git
from bugquarry.templates import render
from envbuilder.base import BASE_PACKAGES
from envbuilder.checkout import KEEP_WHAT_WAS_MADE, checkout_script
from envbuilder.language import Split
from envbuilder.python import building, layout, vendoring
from envbuilder.python.in_image.rebuild import VERSION_VARIABLES
from envbuilder.python.plan import Plan
from envbuilder.python.versions import PYTHONS
from envbuilder.recipe import TESTBED, Layer
from envbuilder.rust import layers as rust
from envbuilder.system import system_layer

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


def tools(plan: Plan) -> list[Layer]:
    """Return the layers with the interpreter, uv, Rust if it is needed, and system packages."""
    folders = ["/opt/python", "/opt/tools"]
    script = _script("python.sh.j2", exact=PYTHONS[plan.python].exact, python=plan.python)
    stack = []
    if plan.vendored:
        packages = tuple(name for name in BASE_PACKAGES if name != "python3-pip")
        stack.append(system_layer(packages, name="base"))
        script = _script("borrowed_pip.sh.j2", script=script)
        script += vendoring.removal(plan.vendored, folders)
    stack.append(Layer(name="python", script=script, folders=tuple(folders)))
    if plan.needs_rust:
        stack += [rust.tools(), rust.toolchain(rust.FETCHING_CARGO)]
    if plan.system_packages:
        stack.append(system_layer(tuple(plan.system_packages)))
    return stack


def dependencies(plan: Plan) -> Layer:
    """Return the layer with the pinned packages, and with the main project's build tools."""
    return Layer(
        name="dependencies",
        script=_script(
            "dependencies.sh.j2",
            python=plan.python,
            cutoff=build_cutoff(plan),
            late=plan.late,
            pins=plan.pins,
            imports=plan.imports,
            build_tools=plan.build_tools,
            remove_vendored=vendoring.removal(plan.vendored, ["/opt/env"]),
        ),
        folders=("/opt/env", _SHARED_TOOLS),
        variables={
            "PATH": f"{_PATH}:/opt/rust/bin" if plan.needs_rust else _PATH,
            "VIRTUAL_ENV": "/opt/env",
            "TIKTOKEN_CACHE_DIR": "/opt/env/share/tiktoken",
            "LANG": "C.UTF-8",
        },
    )


def task(plan: Plan, split: Split, amendments: str) -> Layer:
    """Return the layer with the base commit, installed as editable."""
    base = split.change.base
    roots = [
        root
        for root in plan.roots
        if building.is_installable(base, root) and root not in plan.uninstalled
    ]
    builds = [_build(plan, split, root, number) for number, root in enumerate(roots)]
    on_the_path = [_in_testbed(root) for root in plan.roots if root not in roots]
    crates = [_in_testbed(path) for root in roots for path in building.crates(base, root)]
    notes = [f"Not installed, and only on the path: {root}" for root in on_the_path]
    notes += [f"Left out, as the project takes it from a URL: {name}" for name in plan.by_url]
    copies = (
        shlex.join(["install", "-D", "--", f"{TESTBED}/{source}", target])
        for source, target in plan.copies
    )
    script = _script(
        "task.sh.j2",
        python=plan.python,
        cutoff=build_cutoff(plan),
        version=version(base),
        version_variables=VERSION_VARIABLES,
        notes=notes,
        builds=builds,
        tools_by_root=json.dumps({build.root: build.tools for build in builds}),
        on_the_path=on_the_path,
        crates=crates if plan.needs_rust else [],
        own_files=_own_files(plan, split)[:200],
        remove_vendored=vendoring.removal(plan.vendored, ["/opt/project"]),
        refuse_vendored=vendoring.refusal(vendoring.own_modules(base, plan.roots)),
        copies="\n".join(copies),
        amendments=amendments,
        day=plan.cutoff,
    )
    return Layer(
        name="task",
        script=checkout_script(base.commit) + script + KEEP_WHAT_WAS_MADE,
        folders=() if amendments else (TESTBED, "/opt/project", _SHARED_TOOLS, "/root"),
        variables=plan.variables | (_CARGO if plan.needs_rust else {}),
        needs_checkout=True,
    )


def _build(plan: Plan, split: Split, root: str, number: int) -> _Build:
    requires = building.tools_for(split.change, root)
    is_shared = bool(requires) and requires == plan.build_tools
    folder = _SHARED_TOOLS if is_shared else f"/opt/project/build-{number}"
    system = building.build_system(split.change.base, root)
    return _Build(_in_testbed(root), folder, requires, system)


def _own_files(plan: Plan, split: Split) -> list[str]:
    """Return files by which a published copy of the project shows in `site-packages`."""
    base = split.change.base
    packages = (name for root in plan.roots for name in layout.packages(base, root))
    changed = (
        layout.module_name(base, path).replace(".", "/")
        for path in split.source_paths
        if path.endswith(".py") and layout.is_product(path) and not path.endswith("setup.py")
    )
    return [*(f"{name}.py" for name in changed), *(f"{name}/__init__.py" for name in packages)]


def _in_testbed(path: str) -> str:
    return f"{TESTBED}/{path}".rstrip("/")


def build_cutoff(plan: Plan) -> date:
    """The day from which build tools come."""
    return max(plan.cutoff, _EDITABLE_INSTALLS_WORK)


def version(tree: Tree) -> str:
    """For build tools that would read it from tags, which the image's checkout lacks."""
    tag = git(tree.clone, "describe", "--tags", "--abbrev=0", tree.commit, accept=(0, 128))
    found = re.search(rb"\d+(\.\d+)+", tag)
    return found[0].decode() if found else "0.0.0"


def _script(name: str, **values: object) -> str:
    return render("envbuilder.python", name, **values)
