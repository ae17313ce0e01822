"""Rules that read failing tests, and add to the plan what they lacked."""

import re
import sys
from collections import Counter
from itertools import chain

from packaging.utils import canonicalize_name

from bugquarry.git import Tree
from envbuilder.ci.configs import PLACEHOLDER_KEY
from envbuilder.languages.python import requirements
from envbuilder.languages.python.install_autofix import Autofix, add_system_packages, change_python
from envbuilder.languages.python.knowledge import KNOWLEDGE
from envbuilder.languages.python.manifests import names_with_sources
from envbuilder.languages.python.requirements import name_of
from envbuilder.languages.python.spec import PythonSpec

_MISSING = re.compile(r"(?:No module named|could not import) '([A-Za-z][\w.]*)'", re.ASCII)
_NEEDS_OLDER = re.compile(
    r"No module named '(distutils|imp|cgi|asyncore|audioop|imghdr|pipes)'"
    r"|cannot import name '\w+' from 'collections'|mutable default <class"
)
_NEEDS_NEWER = re.compile(
    r"No module named '(tomllib|zoneinfo)'|unsupported operand type\(s\) for \|: '(type|_)"
    r"|cannot import name '\w+' from '(typing|enum|datetime)'|'type' object is not subscriptable"
)
_PLUGIN_BREAKS = re.compile(
    r"PluginValidationError|cannot import name '\w+' from '_pytest"
    r"|'(Package|Module|FixtureDef|SubRequest|CallSpec2)' object has no attribute"
)
_NEEDS_A_MODEL = re.compile(r"(?i)\bapi[ _-]?key|\bllm\b.*config|config.*\bllm\b")


def mend_run(spec: PythonSpec, tree: Tree, log: str) -> Autofix | None:
    """Every rule that applies, at once: each round costs an image."""
    notes = []
    for rule in (_python, _modules, _plugins, _older_pytest, _system_packages, _keys, _options):
        if autofix := rule(spec, tree, log):
            spec = autofix[0]
            notes.append(autofix[1])
    return (spec, " ".join(notes)) if notes else None


def _python(spec: PythonSpec, tree: Tree, log: str) -> Autofix | None:
    if _NEEDS_OLDER.search(log):
        return change_python(spec, -1)
    return change_python(spec, +1) if _NEEDS_NEWER.search(log) else None


def _modules(spec: PythonSpec, tree: Tree, log: str) -> Autofix | None:
    notes = []
    for module in dict.fromkeys(_MISSING.findall(log)):
        if module.split(".")[0] not in sys.stdlib_module_names and (
            autofix := _provide(spec, tree, module)
        ):
            spec = autofix[0]
            notes.append(f"{autofix[1]} for the module {module}.")
    return (spec, " ".join(notes)) if notes else None


def _provide(spec: PythonSpec, tree: Tree, module: str) -> Autofix | None:
    """From the repository, an extra, the lock file or the index, in that order."""
    top = module.split(".")[0]
    line = KNOWLEDGE.distributions.get(module) or canonicalize_name(module)
    name = name_of(line)
    spellings = {name, f"python-{name}", f"py{name}", f"{name}-python", f"{name}-sdk"}
    if name in spec.local:
        root = spec.local[name]
        if root in spec.roots:
            return None
        return spec.but(roots=[*spec.roots, root]), f"Added the project in {root}"
    if spellings & set(spec.by_url):
        return None
    if name in KNOWLEDGE.heavy and name not in spec.restored:
        return spec.but(restored=[*spec.restored, name], added=[*spec.added, name]), f"Added {name}"
    if spellings & {*spec.dropped, *map(name_of, spec.added)}:
        return None
    if line == name and spellings & set(map(name_of, spec.pins)):
        return None
    offers = [
        (extra, lines)
        for root in spec.roots
        for extra, lines in spec.project(tree, root).extras.items()
        if extra not in spec.extras and spellings & set(map(name_of, lines))
    ]
    if offers and not spec.bare:
        extra, _ = min(offers, key=lambda offer: len(offer[1]))
        return spec.but(extras=[*spec.extras, extra]), f"Added the extra {extra}"
    locked = spellings & set(map(name_of, requirements.locked(tree, spec.roots[0])))
    own = re.compile(rf"(^|/){top}(\.py$|/)")
    if not locked and line == name and any(map(own.search, tree.paths)) and not offers:
        return None  # A stranger's package of that name is no substitute.
    is_a_guess = not (locked or offers or module in KNOWLEDGE.distributions)
    if spellings & _named_by_url(spec, tree) or (spec.by_url and is_a_guess):
        return None  # The module may be that of a package which was left out.
    line = min(locked, default=line)
    return spec.but(added=[*spec.added, line]), f"Added {line}"


def _named_by_url(spec: PythonSpec, tree: Tree) -> set[str]:
    """Return the names that come from a URL in any extra or group, installed or not."""
    names = set()
    for root in spec.roots:
        project = spec.project(tree, root)
        lines = chain(*project.extras.values(), *project.groups.values())
        parsed = filter(None, map(requirements.parse, lines))
        names |= {name_of(each.name) for each in parsed if each.url}
        names |= names_with_sources(tree, root)
    return names


def _plugins(spec: PythonSpec, tree: Tree, log: str) -> Autofix | None:
    present = {*map(name_of, spec.pins), *spec.added, *spec.by_url}
    signs = KNOWLEDGE.pytest_plugins.items()
    if new := [name for name, sign in signs if name not in present and re.search(sign, log)]:
        return spec.but(added=[*spec.added, *new]), f"Added {', '.join(new)}."
    return None


def _older_pytest(spec: PythonSpec, tree: Tree, log: str) -> Autofix | None:
    """In the weeks after a major release of pytest, its plugins have not caught up."""
    major = next((pin.split(".")[0] for pin in spec.pins if pin.startswith("pytest==")), None)
    if not major or "pytest" in map(name_of, spec.added) or not _PLUGIN_BREAKS.search(log):
        return None
    older = major.replace("==", "<")
    return spec.but(added=[*spec.added, older]), f"Moved to {older}."


def _system_packages(spec: PythonSpec, tree: Tree, log: str) -> Autofix | None:
    return add_system_packages(spec, log)


def _keys(spec: PythonSpec, tree: Tree, log: str) -> Autofix | None:
    """The keys that the errors name; where they name none, the one that the code reads most."""
    errors = "\n".join(re.findall(r"(?m)^E .*", log))
    wanted = set(re.findall(r"\b[A-Z][A-Z0-9_]*_API_KEY\b", errors))
    if not wanted and _NEEDS_A_MODEL.search(errors):
        read = Counter(name for _, name in tree.grep("[A-Z][A-Z0-9_]*_API_KEY", "*.py"))
        wanted = {name for name, _ in read.most_common(1)}
    if not (names := sorted(wanted - set(spec.variables))):
        return None
    variables = spec.variables | dict.fromkeys(names, PLACEHOLDER_KEY)
    return spec.but(variables=variables), f"Set a placeholder for {', '.join(names)}."


def _options(spec: PythonSpec, tree: Tree, log: str) -> Autofix | None:
    """Last, when the plugins that we know are in and pytest still refuses an option."""
    waiting = set(spec.added) & set(KNOWLEDGE.pytest_plugins) - set(map(name_of, spec.pins))
    if "unrecognized arguments" not in log or "PYTEST_ADDOPTS" in spec.variables or waiting:
        return None
    variables = spec.variables | {"PYTEST_ADDOPTS": "-o addopts="}
    return spec.but(variables=variables), "Set aside the project's pytest options."
