"""A plan's layers. All but the last hold third-party code alone, and are shared."""

import re
import shlex
from datetime import date

from bugquarry.git import Tree, git
from bugquarry.templates import render
from envbuilder.checkout import KEEP_WHAT_WAS_MADE, checkout_script
from envbuilder.language import Split
from envbuilder.python import layout
from envbuilder.python.manifests import read_project
from envbuilder.python.plan import Plan
from envbuilder.python.versions import PYTHONS
from envbuilder.recipe import TESTBED, Layer
from envbuilder.system import system_layer

_PATH = "/opt/project/bin:/opt/env/bin:/opt/tools/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_EDITABLE_INSTALLS_WORK = date(2023, 6, 1)


def tools(plan: Plan) -> list[Layer]:
    """The interpreter, uv and the system packages."""
    python = Layer(
        name="python",
        script=_script("python.sh.j2", exact=PYTHONS[plan.python].exact, python=plan.python),
        folders=("/opt/python", "/opt/tools"),
    )
    return [python, *([system_layer(tuple(plan.system_packages))] if plan.system_packages else [])]


def dependencies(plan: Plan) -> Layer:
    return Layer(
        name="dependencies",
        script=_script(
            "dependencies.sh.j2",
            python=plan.python,
            cutoff=build_cutoff(plan),
            late=plan.late,
            pins=plan.pins,
            imports=plan.imports,
        ),
        folders=("/opt/env",),
        variables={
            "PATH": _PATH,
            "VIRTUAL_ENV": "/opt/env",
            "TIKTOKEN_CACHE_DIR": "/opt/env/share/tiktoken",
            "LANG": "C.UTF-8",
        },
    )


def task(plan: Plan, split: Split, amendments: str) -> Layer:
    base = split.change.base
    packages = (name for root in plan.roots for name in layout.packages(base, root))
    changed = (
        layout.module_name(base, path).replace(".", "/")
        for path in split.source_paths
        if path.endswith(".py") and layout.is_product(path) and not path.endswith("setup.py")
    )
    own_files = [*(f"{name}.py" for name in changed), *(f"{p}/__init__.py" for p in packages)]

    def buildable(root: str) -> bool:
        project = read_project(base, root)
        return bool(project.name or project.dynamic)

    copies = (
        shlex.join(["install", "-D", "--", f"{TESTBED}/{source}", target])
        for source, target in plan.copies
    )
    script = _script(
        "task.sh.j2",
        python=plan.python,
        cutoff=build_cutoff(plan),
        version=version(base),
        roots=[(root, buildable(root)) for root in plan.roots],
        own_files=own_files[:200],
        copies="\n".join(copies),
        amendments=amendments,
        day=plan.cutoff,
    )
    return Layer(
        name="task",
        script=checkout_script(base.commit) + script + KEEP_WHAT_WAS_MADE,
        folders=() if amendments else (TESTBED, "/opt/project", "/root"),
        variables=plan.variables,
        needs_checkout=True,
    )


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
