"""Rules that read a failed install, and change the plan so that the next one gets further."""

import re

from packaging.utils import canonicalize_name

from bugquarry.paths import join
from envbuilder import system
from envbuilder.python import vendoring
from envbuilder.python.knowledge import KNOWLEDGE
from envbuilder.python.plan import INDISPENSABLE, Needs, Plan
from envbuilder.python.requirements import name_of

Mend = tuple[Plan, str]
_NAME = r"([A-Za-z0-9][\w.-]*)"
_UNAVAILABLE = re.compile(
    rf"{_NAME} was not found in the package registry|there (?:is|are) no versions? of {_NAME}"
    rf"|{_NAME}\S* (?:has|have) no (?:usable wheels|wheels|publish time)|{_NAME}\S* was yanked"
)
_UNBUILDABLE = re.compile(rf"Failed to (?:download and build|build|install):? `?{_NAME}")
_FAILED_INSTALL = re.compile(r"error: the project in /testbed/?(.*?) (does not install|has crates)")


def mend_install(plan: Plan, needs: Needs, log: str) -> Mend | None:
    log = " ".join(log.split())
    if "error: the build tools do not install" in log:
        return plan.but(build_tools=[]), "Left the build tools to the task layer."
    if failed := _FAILED_INSTALL.search(log):
        return add_system_packages(plan, log) or _put_on_the_path(plan, failed[1])
    if copies := dict(vendoring.FOUND.findall(log)):
        return _remove_vendored(plan, copies)
    for rule in (_unknown_system_packages, _copy_of_project, _unbuildable, _unavailable, _conflict):
        if mend := rule(plan, needs, log):
            return mend
    if not plan.bare and needs.optional:
        return plan.but(bare=True), "Fell back to the base install and pytest's plugins."
    return None


def add_system_packages(plan: Plan, log: str) -> Mend | None:
    mend = system.mend(plan.system_packages, KNOWLEDGE.system_packages, log)
    return (plan.but(system_packages=mend[0]), mend[1]) if mend else None


def change_python(plan: Plan, step: int) -> Mend | None:
    """Move to the next older or newer version, never to come back."""
    at = plan.pythons.index(plan.python)
    left = plan.pythons[at + 1 :] if step > 0 else plan.pythons[:at]
    if not left:
        return None
    python = left[0 if step > 0 else -1]
    return plan.but(python=python, pythons=left), f"Moved to Python {python}."


def _put_on_the_path(plan: Plan, failed: str) -> Mend | None:
    """`failed` is a project's root, or the path of its Cargo manifest."""
    roots = [root for root in plan.roots if root not in plan.uninstalled]
    around = [root for root in roots if f"{failed}/".startswith(join(root, ""))]
    if not roots:
        return None
    root = max(around, key=len, default=roots[0])
    note = f"Put the project in {root or '.'} on the path with a .pth file: it does not install."
    return plan.but(uninstalled=[*plan.uninstalled, root]), note


def _remove_vendored(plan: Plan, copies: dict[str, str]) -> Mend | None:
    """Debian's Python packages bring pip and its like back, and tests cannot import them anyway."""
    if copies.keys() <= plan.vendored.keys():
        return None
    kept = [name for name in plan.system_packages if not name.startswith("python3-")]
    plan = plan.but(vendored=plan.vendored | copies, build_tools=[], system_packages=kept)
    return plan, f"Left other packages' copies of {', '.join(copies)} out of every layer."


def _unknown_system_packages(plan: Plan, needs: Needs, log: str) -> Mend | None:
    return add_system_packages(plan, log) if "The system layer failed" in log else None


def _copy_of_project(plan: Plan, needs: Needs, log: str) -> Mend | None:
    found = re.search(rf"error: {_NAME} holds a copy of the project", log)
    return _drop(plan, canonicalize_name(found[1]), "it holds the project") if found else None


def _unbuildable(plan: Plan, needs: Needs, log: str) -> Mend | None:
    if not (found := _UNBUILDABLE.search(log)):
        return None
    name = canonicalize_name(found[1])
    if mend := add_system_packages(plan, log):
        return mend
    essential = name in map(name_of, needs.core)
    if essential and plan.python not in ("3.8", "3.9") and (mend := change_python(plan, -1)):
        return mend
    return _loosen(plan, needs, name, "it does not build") or _drop(plan, name, "it does not build")


def _unavailable(plan: Plan, needs: Needs, log: str) -> Mend | None:
    why = "the index has no such release of that day"
    for found in _UNAVAILABLE.finditer(log):
        name = canonicalize_name(next(filter(None, found.groups())))
        absent = "was not found" in found[0] or "no versions of" in found[0]
        eased = None if absent else _loosen(plan, needs, name, why) or _override(plan, name, why)
        if mend := eased or _drop(plan, name, why):
            return mend
    return None


def _conflict(plan: Plan, needs: Needs, log: str) -> Mend | None:
    """Give way on the tests' requirements before the project's, and on a version before a name."""
    if "unsatisfiable" not in log:
        return None
    reasoning = log.split("hint:")[0]
    mentioned = dict.fromkeys(map(canonicalize_name, reversed(re.findall(_NAME, reasoning))))
    core = set(map(name_of, needs.core))
    optional = set(map(name_of, needs.optional + plan.added)) - core
    for names in (optional, core):
        involved = [name for name in mentioned if name in names]
        mends = [_loosen(plan, needs, name, "it conflicts") for name in involved]
        mends += [_drop(plan, name, "it conflicts") for name in involved]
        if mend := next(filter(None, mends), None):
            return mend
    return None


def _loosen(plan: Plan, needs: Needs, name: str, why: str) -> Mend | None:
    lines = [line for line in [*needs.core, *needs.optional, *plan.added] if name_of(line) == name]
    if name in plan.loosened or not any(re.search("[<>=]", line) for line in lines):
        return None
    return plan.but(loosened=[*plan.loosened, name]), f"Unpinned {name}: {why}."


def _override(plan: Plan, name: str, why: str) -> Mend | None:
    if name in map(name_of, plan.overridden):
        return None
    return plan.but(overridden=[*plan.overridden, name]), f"Allowed any {name}: {why}."


def _drop(plan: Plan, name: str, why: str) -> Mend | None:
    if name in plan.dropped or name in INDISPENSABLE:
        return None
    return plan.but(dropped=[*plan.dropped, name]), f"Dropped {name}: {why}."
