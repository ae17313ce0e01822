"""Rules that read a failed install, and change the plan so that the next one gets further."""

import re

from packaging.utils import canonicalize_name

from bugquarry.paths import join
from envbuilder.docker import system_packages
from envbuilder.languages.python import vendoring
from envbuilder.languages.python.knowledge import KNOWLEDGE
from envbuilder.languages.python.requirements import name_of
from envbuilder.languages.python.spec import INDISPENSABLE, Needs, PythonSpec

Autofix = tuple[PythonSpec, str]
_NAME = r"([A-Za-z0-9][\w.-]*)"
_UNAVAILABLE = re.compile(
    rf"{_NAME} was not found in the package registry|there (?:is|are) no versions? of {_NAME}"
    rf"|{_NAME}\S* (?:has|have) no (?:usable wheels|wheels|publish time)|{_NAME}\S* was yanked"
)
_UNBUILDABLE = re.compile(rf"Failed to (?:download and build|build|install):? `?{_NAME}")
_FAILED_INSTALL = re.compile(r"error: the project in /testbed/?(.*?) (does not install|has crates)")


def mend_install(spec: PythonSpec, needs: Needs, log: str) -> Autofix | None:
    log = " ".join(log.split())
    if "error: the build tools do not install" in log:
        return spec.but(build_tools=[]), "Left the build tools to the task layer."
    if failed := _FAILED_INSTALL.search(log):
        return add_system_packages(spec, log) or _put_on_the_path(spec, failed[1])
    if copies := dict(vendoring.FOUND.findall(log)):
        return _remove_vendored(spec, copies)
    for rule in (_unknown_system_packages, _copy_of_project, _unbuildable, _unavailable, _conflict):
        if autofix := rule(spec, needs, log):
            return autofix
    if not spec.bare and needs.optional:
        return spec.but(bare=True), "Fell back to the base install and pytest's plugins."
    return None


def add_system_packages(spec: PythonSpec, log: str) -> Autofix | None:
    autofix = system_packages.autofix(spec.system_packages, KNOWLEDGE.system_packages, log)
    return (spec.but(system_packages=autofix[0]), autofix[1]) if autofix else None


def change_python(spec: PythonSpec, step: int) -> Autofix | None:
    """Move to the next older or newer version, never to come back."""
    at = spec.pythons.index(spec.python)
    left = spec.pythons[at + 1 :] if step > 0 else spec.pythons[:at]
    if not left:
        return None
    python = left[0 if step > 0 else -1]
    return spec.but(python=python, pythons=left), f"Moved to Python {python}."


def _put_on_the_path(spec: PythonSpec, failed: str) -> Autofix | None:
    """`failed` is a project's root, or the path of its Cargo manifest."""
    roots = [root for root in spec.roots if root not in spec.uninstalled]
    around = [root for root in roots if f"{failed}/".startswith(join(root, ""))]
    if not roots:
        return None
    root = max(around, key=len, default=roots[0])
    note = f"Put the project in {root or '.'} on the path with a .pth file: it does not install."
    return spec.but(uninstalled=[*spec.uninstalled, root]), note


def _remove_vendored(spec: PythonSpec, copies: dict[str, str]) -> Autofix | None:
    """Debian's Python packages bring pip and its like back, and tests cannot import them anyway."""
    if copies.keys() <= spec.vendored.keys():
        return None
    kept = [name for name in spec.system_packages if not name.startswith("python3-")]
    spec = spec.but(vendored=spec.vendored | copies, build_tools=[], system_packages=kept)
    return spec, f"Left other packages' copies of {', '.join(copies)} out of every layer."


def _unknown_system_packages(spec: PythonSpec, needs: Needs, log: str) -> Autofix | None:
    return add_system_packages(spec, log) if "The system layer failed" in log else None


def _copy_of_project(spec: PythonSpec, needs: Needs, log: str) -> Autofix | None:
    found = re.search(rf"error: {_NAME} holds a copy of the project", log)
    return _drop(spec, canonicalize_name(found[1]), "it holds the project") if found else None


def _unbuildable(spec: PythonSpec, needs: Needs, log: str) -> Autofix | None:
    if not (found := _UNBUILDABLE.search(log)):
        return None
    name = canonicalize_name(found[1])
    if autofix := add_system_packages(spec, log):
        return autofix
    essential = name in map(name_of, needs.core)
    if essential and spec.python not in ("3.8", "3.9") and (autofix := change_python(spec, -1)):
        return autofix
    return _loosen(spec, needs, name, "it does not build") or _drop(spec, name, "it does not build")


def _unavailable(spec: PythonSpec, needs: Needs, log: str) -> Autofix | None:
    why = "the index has no such release of that day"
    for found in _UNAVAILABLE.finditer(log):
        name = canonicalize_name(next(filter(None, found.groups())))
        absent = "was not found" in found[0] or "no versions of" in found[0]
        eased = None if absent else _loosen(spec, needs, name, why) or _override(spec, name, why)
        if autofix := eased or _drop(spec, name, why):
            return autofix
    return None


def _conflict(spec: PythonSpec, needs: Needs, log: str) -> Autofix | None:
    """Give way on the tests' requirements before the project's, and on a version before a name."""
    if "unsatisfiable" not in log:
        return None
    reasoning = log.split("hint:")[0]
    mentioned = dict.fromkeys(map(canonicalize_name, reversed(re.findall(_NAME, reasoning))))
    core = set(map(name_of, needs.core))
    optional = set(map(name_of, needs.optional + spec.added)) - core
    for names in (optional, core):
        involved = [name for name in mentioned if name in names]
        mends = [_loosen(spec, needs, name, "it conflicts") for name in involved]
        mends += [_drop(spec, name, "it conflicts") for name in involved]
        if autofix := next(filter(None, mends), None):
            return autofix
    return None


def _loosen(spec: PythonSpec, needs: Needs, name: str, why: str) -> Autofix | None:
    lines = [line for line in [*needs.core, *needs.optional, *spec.added] if name_of(line) == name]
    if name in spec.loosened or not any(re.search("[<>=]", line) for line in lines):
        return None
    return spec.but(loosened=[*spec.loosened, name]), f"Unpinned {name}: {why}."


def _override(spec: PythonSpec, name: str, why: str) -> Autofix | None:
    if name in map(name_of, spec.overridden):
        return None
    return spec.but(overridden=[*spec.overridden, name]), f"Allowed any {name}: {why}."


def _drop(spec: PythonSpec, name: str, why: str) -> Autofix | None:
    if name in spec.dropped or name in INDISPENSABLE:
        return None
    return spec.but(dropped=[*spec.dropped, name]), f"Dropped {name}: {why}."
