"""The autofix rule that finds a package for each module that the tests could not import."""

import re
import sys
from itertools import chain

from packaging.utils import canonicalize_name

from bugquarry.git import Tree
from envbuilder.languages.python.autofix import PythonAutofix
from envbuilder.languages.python.knowledge import KNOWLEDGE
from envbuilder.languages.python.lock_files import locked_pins
from envbuilder.languages.python.manifests import names_with_sources
from envbuilder.languages.python.requirements import name_of, names_of, names_with_urls
from envbuilder.languages.python.spec import PythonSpec

_MISSING = re.compile(r"(?:No module named|could not import) '([A-Za-z][\w.]*)'", re.ASCII)
_MISSING_COMMAND = re.compile(r"(?m)/python[\d.]*: No module named ([A-Za-z]\w*)$", re.ASCII)
"""What `python -m` says."""


def add_missing_modules(spec: PythonSpec, tree: Tree, log: str) -> PythonAutofix | None:
    """Add a project, an extra or a package for each module that the log reports missing."""
    notes = []
    for module in dict.fromkeys(_MISSING.findall(log) + _MISSING_COMMAND.findall(log)):
        if module.split(".")[0] in sys.stdlib_module_names:
            continue
        autofix = _add_module(spec, tree, module)
        if autofix:
            spec = autofix.spec
            notes.append(f"{autofix.note} for the module {module}.")
    if not notes:
        return None
    return PythonAutofix(spec, " ".join(notes))


def _add_module(spec: PythonSpec, tree: Tree, module: str) -> PythonAutofix | None:
    """Add a module from the repository, an extra, the lock file or the index, in that order."""
    requirement = KNOWLEDGE.distributions.get(module) or canonicalize_name(module)
    name = name_of(requirement)
    likely_names = {name, f"python-{name}", f"py{name}", f"{name}-python", f"{name}-sdk"}
    allows_any_version = requirement == name
    if name in spec.local:
        return _add_project(spec, spec.local[name])
    if likely_names & set(spec.by_url):
        return None
    if name in KNOWLEDGE.heavy and name not in spec.restored:
        spec = spec.but(restored=[*spec.restored, name], added=[*spec.added, name])
        return PythonAutofix(spec, f"Added {name}")
    if likely_names & (set(spec.dropped) | names_of(spec.added)):
        return None
    if allows_any_version and likely_names & names_of(spec.pins):
        return None

    extra = _smallest_extra_with(spec, tree, likely_names)
    if extra is not None and not spec.bare:
        return PythonAutofix(spec.but(extras=[*spec.extras, extra]), f"Added the extra {extra}")

    locked_names = likely_names & names_of(locked_pins(tree, spec.roots[0]))
    is_declared = bool(locked_names) or extra is not None
    if not is_declared and allows_any_version and _is_in_repository(tree, module):
        return None  # A stranger's package of that name is no substitute.
    if likely_names & _all_names_with_urls(spec, tree):
        return None
    if spec.by_url and not is_declared and module not in KNOWLEDGE.distributions:
        return None  # The name is a guess, and the module may belong to a package that is left out.
    requirement = min(locked_names, default=requirement)
    return PythonAutofix(spec.but(added=[*spec.added, requirement]), f"Added {requirement}")


def _add_project(spec: PythonSpec, root: str) -> PythonAutofix | None:
    if root in spec.roots:
        return None
    return PythonAutofix(spec.but(roots=[*spec.roots, root]), f"Added the project in {root}")


def _smallest_extra_with(spec: PythonSpec, tree: Tree, names: set[str]) -> str | None:
    """Return the extra with the fewest requirements that would add one of these packages."""
    choices = [
        (extra, lines)
        for root in spec.roots
        for extra, lines in spec.project(tree, root).extras.items()
        if extra not in spec.extras and names & names_of(lines)
    ]
    if not choices:
        return None
    extra, _ = min(choices, key=lambda choice: len(choice[1]))
    return extra


def _is_in_repository(tree: Tree, module: str) -> bool:
    """Return whether any file or folder has the name of the module's top-level package."""
    package = module.split(".")[0]
    pattern = re.compile(rf"(^|/){package}(\.py$|/)")
    return any(pattern.search(path) for path in tree.paths)


def _all_names_with_urls(spec: PythonSpec, tree: Tree) -> set[str]:
    """Return the names that come from a URL in any extra or group, installed or not."""
    names = set()
    for root in spec.roots:
        project = spec.project(tree, root)
        names |= names_with_urls(chain(*project.extras.values(), *project.groups.values()))
        names |= names_with_sources(tree, root)
    return names
