"""Rules that read failing tests, and add to the plan what they lacked."""

import re
import sys
from collections import Counter
from itertools import chain

from packaging.utils import canonicalize_name

from bugquarry.git import Tree
from envbuilder.ci import PLACEHOLDER_KEY
from envbuilder.python import requirements
from envbuilder.python.install_mends import Mend, add_system_packages, change_python
from envbuilder.python.knowledge import KNOWLEDGE
from envbuilder.python.manifests import names_with_sources
from envbuilder.python.plan import Plan
from envbuilder.python.requirements import name_of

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


def mend_run(plan: Plan, tree: Tree, log: str) -> Mend | None:
    """Every rule that applies, at once: each round costs an image."""
    notes = []
    for rule in (_python, _modules, _plugins, _older_pytest, _system_packages, _keys, _options):
        if mend := rule(plan, tree, log):
            plan = mend[0]
            notes.append(mend[1])
    return (plan, " ".join(notes)) if notes else None


def _python(plan: Plan, tree: Tree, log: str) -> Mend | None:
    if _NEEDS_OLDER.search(log):
        return change_python(plan, -1)
    return change_python(plan, +1) if _NEEDS_NEWER.search(log) else None


def _modules(plan: Plan, tree: Tree, log: str) -> Mend | None:
    notes = []
    for module in dict.fromkeys(_MISSING.findall(log)):
        if module.split(".")[0] not in sys.stdlib_module_names and (
            mend := _provide(plan, tree, module)
        ):
            plan = mend[0]
            notes.append(f"{mend[1]} for the module {module}.")
    return (plan, " ".join(notes)) if notes else None


def _provide(plan: Plan, tree: Tree, module: str) -> Mend | None:
    """From the repository, an extra, the lock file or the index, in that order."""
    top = module.split(".")[0]
    line = KNOWLEDGE.distributions.get(module) or canonicalize_name(module)
    name = name_of(line)
    spellings = {name, f"python-{name}", f"py{name}", f"{name}-python", f"{name}-sdk"}
    if name in plan.local:
        root = plan.local[name]
        if root in plan.roots:
            return None
        return plan.but(roots=[*plan.roots, root]), f"Added the project in {root}"
    if spellings & set(plan.by_url):
        return None
    if name in KNOWLEDGE.heavy and name not in plan.restored:
        return plan.but(restored=[*plan.restored, name], added=[*plan.added, name]), f"Added {name}"
    if spellings & {*plan.dropped, *map(name_of, plan.added)}:
        return None
    if line == name and spellings & set(map(name_of, plan.pins)):
        return None
    offers = [
        (extra, lines)
        for root in plan.roots
        for extra, lines in plan.project(tree, root).extras.items()
        if extra not in plan.extras and spellings & set(map(name_of, lines))
    ]
    if offers and not plan.bare:
        extra, _ = min(offers, key=lambda offer: len(offer[1]))
        return plan.but(extras=[*plan.extras, extra]), f"Added the extra {extra}"
    locked = spellings & set(map(name_of, requirements.locked(tree, plan.roots[0])))
    own = re.compile(rf"(^|/){top}(\.py$|/)")
    if not locked and line == name and any(map(own.search, tree.paths)) and not offers:
        return None  # A stranger's package of that name is no substitute.
    is_a_guess = not (locked or offers or module in KNOWLEDGE.distributions)
    if spellings & _named_by_url(plan, tree) or (plan.by_url and is_a_guess):
        return None  # The module may be that of a package which was left out.
    line = min(locked, default=line)
    return plan.but(added=[*plan.added, line]), f"Added {line}"


def _named_by_url(plan: Plan, tree: Tree) -> set[str]:
    """Return the names that come from a URL in any extra or group, installed or not."""
    names = set()
    for root in plan.roots:
        project = plan.project(tree, root)
        lines = chain(*project.extras.values(), *project.groups.values())
        parsed = filter(None, map(requirements.parse, lines))
        names |= {name_of(each.name) for each in parsed if each.url}
        names |= names_with_sources(tree, root)
    return names


def _plugins(plan: Plan, tree: Tree, log: str) -> Mend | None:
    present = {*map(name_of, plan.pins), *plan.added, *plan.by_url}
    signs = KNOWLEDGE.pytest_plugins.items()
    if new := [name for name, sign in signs if name not in present and re.search(sign, log)]:
        return plan.but(added=[*plan.added, *new]), f"Added {', '.join(new)}."
    return None


def _older_pytest(plan: Plan, tree: Tree, log: str) -> Mend | None:
    """In the weeks after a major release of pytest, its plugins have not caught up."""
    major = next((pin.split(".")[0] for pin in plan.pins if pin.startswith("pytest==")), None)
    if not major or "pytest" in map(name_of, plan.added) or not _PLUGIN_BREAKS.search(log):
        return None
    older = major.replace("==", "<")
    return plan.but(added=[*plan.added, older]), f"Moved to {older}."


def _system_packages(plan: Plan, tree: Tree, log: str) -> Mend | None:
    return add_system_packages(plan, log)


def _keys(plan: Plan, tree: Tree, log: str) -> Mend | None:
    """The keys that the errors name; where they name none, the one that the code reads most."""
    errors = "\n".join(re.findall(r"(?m)^E .*", log))
    wanted = set(re.findall(r"\b[A-Z][A-Z0-9_]*_API_KEY\b", errors))
    if not wanted and _NEEDS_A_MODEL.search(errors):
        read = Counter(name for _, name in tree.grep("[A-Z][A-Z0-9_]*_API_KEY", "*.py"))
        wanted = {name for name, _ in read.most_common(1)}
    if not (names := sorted(wanted - set(plan.variables))):
        return None
    variables = plan.variables | dict.fromkeys(names, PLACEHOLDER_KEY)
    return plan.but(variables=variables), f"Set a placeholder for {', '.join(names)}."


def _options(plan: Plan, tree: Tree, log: str) -> Mend | None:
    """Last, when the plugins that we know are in and pytest still refuses an option."""
    waiting = set(plan.added) & set(KNOWLEDGE.pytest_plugins) - set(map(name_of, plan.pins))
    if "unrecognized arguments" not in log or "PYTEST_ADDOPTS" in plan.variables or waiting:
        return None
    variables = plan.variables | {"PYTEST_ADDOPTS": "-o addopts="}
    return plan.but(variables=variables), "Set aside the project's pytest options."
