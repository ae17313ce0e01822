"""Keeping other packages' copies of the project out of its images.

pip, setuptools and others carry copies of popular libraries, and a later copy may hold the fix.
The task layer looks for them. Where it finds one, each layer is built again without it.
"""

import re

from bugquarry.git import Tree
from bugquarry.paths import join
from bugquarry.templates import render
from envbuilder.docker.recipe import TESTBED
from envbuilder.languages.python import layout
from envbuilder.languages.python.manifests import read_project

FOUND = re.compile(r"error: \S+ is a vendored copy of ([\w/.]+) in (\S+)")
_MAX_MODULES = 50


def own_modules(tree: Tree, roots: list[str]) -> dict[str, str]:
    """Return the place in the checkout of each outermost package, or single module."""
    found = {}
    for root in roots:
        single = (read_project(tree, root).name or "").replace("-", "_") + ".py"
        for name in [*layout.packages(tree, root), single]:
            for folder in ("", "src", "lib"):
                place = join(root, join(folder, name))
                exists = place in tree or f"{place}/__init__.py" in tree
                if exists and re.fullmatch(r"\w[\w/]*(\.py)?", name, re.ASCII):
                    found[name] = f"{TESTBED}/{place}"
    return dict(list(found.items())[:_MAX_MODULES])


def refusal(modules: dict[str, str]) -> str:
    """Return a script that fails if the image holds a copy of one of these modules."""
    folders = ["/usr/lib/python3", "/usr/share/python-wheels", "/usr/local/lib", "/opt"]
    return _script(modules, folders, remove=False)


def removal(modules: dict[str, str], folders: list[str]) -> str:
    """Return a script that replaces each copy with a link to the checkout, and deletes wheels."""
    return _script(modules, folders, remove=True)


def _script(modules: dict[str, str], folders: list[str], *, remove: bool) -> str:
    if not modules:
        return ""
    names = "|".join(name.replace(".", "[.]") for name in modules)
    return render(
        "envbuilder.languages.python",
        "vendored.sh.j2",
        modules=modules,
        names=names,
        folders=folders,
        remove=remove,
    )
