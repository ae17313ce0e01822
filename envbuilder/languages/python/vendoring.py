"""Keeping other packages' copies of the project out of its images.

pip, setuptools and others carry copies of popular libraries, and a later copy may hold the fix.
The task layer looks for them. Where it finds one, each layer is built again without it.
"""

import re
from itertools import islice

from bugquarry.git import Tree
from bugquarry.paths import join
from envbuilder.docker.recipe import TESTBED
from envbuilder.languages.python import layout
from envbuilder.languages.python.manifests import read_project
from envbuilder.languages.python.templates import render_template

_MAX_MODULES = 50
_PLAIN_MODULE = re.compile(r"\w[\w/]*(\.py)?", re.ASCII)
_COPY_FOUND = re.compile(r"error: \S+ is a vendored copy of ([\w/.]+) in (\S+)")
_SEARCHED_FOLDERS = ["/usr/lib/python3", "/usr/share/python-wheels", "/usr/local/lib", "/opt"]


def own_modules(tree: Tree, roots: list[str]) -> dict[str, str]:
    """Return the projects' outermost packages and single modules, with their paths in the image."""
    found = {}
    for root in roots:
        project_name = read_project(tree, root).name or ""
        single_module = project_name.replace("-", "_") + ".py"
        for name in [*layout.packages(tree, root), single_module]:
            if not _PLAIN_MODULE.fullmatch(name):
                continue
            for folder in ("", "src", "lib"):
                path = join(root, join(folder, name))
                if path in tree or f"{path}/__init__.py" in tree:
                    found[name] = f"{TESTBED}/{path}"
    return dict(islice(found.items(), _MAX_MODULES))


def check_script(modules: dict[str, str]) -> str:
    """Return a script that fails if the image holds a copy of one of these modules."""
    return _script(modules, _SEARCHED_FOLDERS, remove=False)


def copies_in_log(log: str) -> dict[str, str]:
    """Return the modules of which the check script found copies, as `own_modules` gives them."""
    return dict(_COPY_FOUND.findall(log))


def removal_script(modules: dict[str, str], folders: list[str]) -> str:
    """Return a script that replaces each copy with a link to the checkout, and deletes wheels."""
    return _script(modules, folders, remove=True)


def _script(modules: dict[str, str], folders: list[str], *, remove: bool) -> str:
    if not modules:
        return ""
    names = "|".join(name.replace(".", "[.]") for name in modules)
    return render_template(
        "vendored.sh.j2", modules=modules, names=names, folders=folders, remove=remove
    )
