"""Rules that read the log of failing tests, and add to the spec what the tests were missing."""

import re
import shlex
from collections import Counter
from collections.abc import Callable
from functools import partial

from bugquarry.git import Tree
from envbuilder.ci.configs import PLACEHOLDER_KEY
from envbuilder.languages.python.autofix import (
    PythonAutofix,
    fix_system_packages,
    use_newer_python,
    use_older_python,
    use_python_of_ci,
)
from envbuilder.languages.python.knowledge import KNOWLEDGE
from envbuilder.languages.python.missing_modules import add_missing_modules
from envbuilder.languages.python.requirements import name_of, names_of
from envbuilder.languages.python.spec import PythonSpec

_NEEDS_OLDER_PYTHON = re.compile(
    r"No module named '(distutils|imp|cgi|asyncore|audioop|imghdr|pipes)'"
    r"|cannot import name '\w+' from 'collections'|mutable default <class"
    r"|module '(sys|time|platform|asyncio|inspect|collections)' has no attribute"
    r" '(set_coroutine_wrapper|clock|linux_distribution|coroutine|getargspec|\w*Mapping)'"
)
_NEEDS_NEWER_PYTHON = re.compile(
    r"No module named '(tomllib|zoneinfo)'|unsupported operand type\(s\) for \|: '(type|_)"
    r"|cannot import name '\w+' from '(typing|enum|datetime)'|'type' object is not subscriptable"
)
_BROKEN_PLUGIN = re.compile(
    r"PluginValidationError|cannot import name '\w+' from '_pytest"
    r"|'(Package|Module|FixtureDef|SubRequest|CallSpec2)' object has no attribute"
)
_NEEDS_PYTEST_3 = re.compile(
    r"cannot import name 'transfer_markers'|has no attribute '(get_marker|getfuncargvalue)'"
    r'|Fixture "\w+" called directly|unknown hook \'pytest_namespace|yield tests were removed'
    r"|\[pytest\] section in setup.cfg files is no longer supported"
)
_PYTEST_3 = "pytest==3.10.1"
_PYTHONS_OF_PYTEST_3 = ("3.6", "3.7", "3.8", "3.9")
_NEEDS_A_MODEL = re.compile(r"(?i)\bapi[ _-]?key|\bllm\b.*config|config.*\bllm\b")
_WARNING_AS_ERROR = re.compile(
    r"(?m)^(?:E +)?(?:[\w.]*(?:Deprecat|Syntax|Import|Future|RemovedIn)\w*Warning: ([^:\n]{10,80})"
    r'|SyntaxError: (invalid escape sequence|"is(?: not)?" with))'
)
_ADDOPTS = "PYTEST_ADDOPTS"
_NO_OPTIONS = "-o addopts="
_NO_TYPEGUARD = "-p no:typeguard"
_API_KEY = "[A-Z][A-Z0-9_]*_API_KEY"


def autofix_test_run(spec: PythonSpec, tree: Tree, log: str) -> PythonAutofix | None:
    """Apply every rule that matches the log, or else try an older Python if CI ran only those.

    The rules are applied together because each round costs an image.
    """
    rules: list[Callable[[PythonSpec], PythonAutofix | None]] = [
        partial(_change_python, log=log),
        partial(add_missing_modules, tree=tree, log=log),
        partial(_add_pytest_plugins, log=log),
        partial(_use_older_pytest, log=log),
        partial(_switch_off_vendored_plugin, log=log),
        partial(fix_system_packages, log=log),
        partial(_add_api_keys, tree=tree, log=log),
        partial(_ignore_pytest_options, log=log),
        partial(_ignore_warnings_of_dependencies, log=log),
    ]
    notes = []
    for rule in rules:
        autofix = rule(spec)
        if autofix:
            spec = autofix.spec
            notes.append(autofix.note)
    if not notes:
        return use_python_of_ci(spec)
    return PythonAutofix(spec, " ".join(notes))


def _change_python(spec: PythonSpec, log: str) -> PythonAutofix | None:
    if _NEEDS_OLDER_PYTHON.search(log):
        return use_older_python(spec)
    if _NEEDS_NEWER_PYTHON.search(log):
        return use_newer_python(spec)
    return None


def _add_pytest_plugins(spec: PythonSpec, log: str) -> PythonAutofix | None:
    accounted_for = {*names_of(spec.pins), *spec.added, *spec.by_url}
    missing = [
        name
        for name, error in KNOWLEDGE.pytest_plugins.items()
        if name not in accounted_for and re.search(error, log)
    ]
    if not missing:
        return None
    return PythonAutofix(spec.but(added=[*spec.added, *missing]), f"Added {', '.join(missing)}.")


def _use_older_pytest(spec: PythonSpec, log: str) -> PythonAutofix | None:
    """Move to pytest 3 for what later ones have removed, or else back by one major version.

    That is done once. Plugins lag behind a new major version for weeks.
    """
    pin = next((pin for pin in spec.pins if name_of(pin) == "pytest"), None)
    if not pin or _PYTEST_3 in spec.added or "pytest" in spec.insisted:
        return None
    major = pin.partition("==")[2].split(".")[0]
    if _NEEDS_PYTEST_3.search(log) and spec.python in _PYTHONS_OF_PYTEST_3:
        older = _PYTEST_3
    elif _BROKEN_PLUGIN.search(log) and "pytest" not in names_of(spec.added):
        older = f"pytest<{major}"
    else:
        return None
    added = [line for line in spec.added if name_of(line) != "pytest"]
    spec = spec.but(added=[*added, older], loosened=sorted({*spec.loosened, "pytest"}))
    return PythonAutofix(spec, f"Moved to {older}.")


def _switch_off_vendored_plugin(spec: PythonSpec, log: str) -> PythonAutofix | None:
    """A pytest before 6.2 finds the copy of typeguard inside a recent setuptools, and crashes."""
    if "_vendor/typeguard/" not in log or _NO_TYPEGUARD in spec.variables.get(_ADDOPTS, ""):
        return None
    note = "Switched off the pytest plugin that setuptools carries."
    return PythonAutofix(_with_options(spec, _NO_TYPEGUARD), note)


def _add_api_keys(spec: PythonSpec, tree: Tree, log: str) -> PythonAutofix | None:
    """Set a placeholder for each API key that the errors name.

    If they ask for a key without naming it, take the one that the code mentions most.
    """
    errors = "\n".join(re.findall(r"(?m)^E .*", log))
    keys = set(re.findall(rf"\b{_API_KEY}\b", errors))
    if not keys and _NEEDS_A_MODEL.search(errors):
        mentions = Counter(name for _, name in tree.grep(_API_KEY, "*.py"))
        keys = {name for name, _ in mentions.most_common(1)}
    unset = sorted(keys - set(spec.variables))
    if not unset:
        return None
    variables = spec.variables | dict.fromkeys(unset, PLACEHOLDER_KEY)
    note = f"Set a placeholder for {', '.join(unset)}."
    return PythonAutofix(spec.but(variables=variables), note)


def _ignore_pytest_options(spec: PythonSpec, log: str) -> PythonAutofix | None:
    """Clear the project's `addopts`, if pytest refuses one with all known plugins installed."""
    if "unrecognized arguments" not in log or _NO_OPTIONS in spec.variables.get(_ADDOPTS, ""):
        return None
    added_plugins = set(spec.added) & set(KNOWLEDGE.pytest_plugins)
    if added_plugins - names_of(spec.pins):
        return None  # A plugin that is yet to be installed may know the option.
    return PythonAutofix(
        _with_options(spec, _NO_OPTIONS), "Set aside the project's pytest options."
    )


def _ignore_warnings_of_dependencies(spec: PythonSpec, log: str) -> PythonAutofix | None:
    """Where the project makes errors of warnings, ignore those that arise in third-party code.

    The log is of a run with the fix, so such a warning is not the bug.
    """
    messages = []
    for found in _WARNING_AS_ERROR.finditer(log):
        places = re.findall(r"[\w./-]+\.py\b", log[max(0, found.start() - 1500) : found.start()])
        if places and re.search("opt/(env|python)/", places[-1]):
            messages.append((found[1] or found[2]).strip())
    present = shlex.split(spec.variables.get(_ADDOPTS, ""))
    new = [text for text in dict.fromkeys(messages) if f"-Wignore:{text}" not in present]
    new = [text for text in new if text.isprintable()]
    if not new:
        return None
    options = shlex.join(f"-Wignore:{text}" for text in new)
    return PythonAutofix(_with_options(spec, options), f"Ignored the warning: {'; '.join(new)}.")


def _with_options(spec: PythonSpec, options: str) -> PythonSpec:
    all_options = f"{spec.variables.get(_ADDOPTS, '')} {options}".strip()
    return spec.but(variables=spec.variables | {_ADDOPTS: all_options})
