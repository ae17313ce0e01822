"""Rules that read the log of a failed install, and change the spec so that it gets further."""

import re

from packaging.utils import canonicalize_name

from bugquarry.paths import join
from envbuilder.languages.python import vendoring
from envbuilder.languages.python.autofix import (
    PythonAutofix,
    fix_system_packages,
    use_older_python,
    use_python_of_ci,
)
from envbuilder.languages.python.dependencies import DeclaredRequirements
from envbuilder.languages.python.requirements import name_of, names_of, without_limits
from envbuilder.languages.python.spec import ALWAYS_INSTALLED, PythonSpec

_NAME = r"([A-Za-z0-9][\w.-]*)"
_UNAVAILABLE = re.compile(
    rf"{_NAME} was not found in the package registry|there (?:is|are) no versions? of {_NAME}"
    rf"|{_NAME}\S* (?:has|have) no (?:usable wheels|wheels|publish time)|{_NAME}\S* was yanked"
)
_LIMITS = r"([<>=~]=?[\w.!+*,<>=-]*[\w*])"
_OUT_OF_REACH = re.compile(
    rf"there (?:is|are) no versions? of {_NAME}(?:\[\S*\])?{_LIMITS}?"
    rf"|only (?:the following versions of )?{_NAME}\S* (?:is|are) available.{{0,500}}?"
    rf" and (?:you require|\S+ depends on) \3(?:\[\S*\])?{_LIMITS}"
    rf"|(?:you require|depends on) {_NAME}(?:\[\S*\])?{_LIMITS}"
    r" and only (?:the following versions of )?\5[\[<=> ]"
)
_UNBUILDABLE = re.compile(rf"Failed to (?:download and build|build|install):? `?{_NAME}")
_PROJECT_FAILED = re.compile(r"error: the project in /testbed/?(.*?) (does not install|has crates)")
_HOLDS_THE_PROJECT = re.compile(rf"error: {_NAME} holds a copy of the project")


def autofix_install(
    spec: PythonSpec, declared: DeclaredRequirements, log: str
) -> PythonAutofix | None:
    """Return the mildest change that may get the install further, or None if none is left."""
    log = " ".join(log.split())
    if "error: the build tools do not install" in log:
        return PythonAutofix(spec.but(build_tools=[]), "Left the build tools to the task layer.")
    failed_project = _PROJECT_FAILED.search(log)
    if failed_project:
        return fix_system_packages(spec, log) or _put_on_the_path(spec, failed_project[1])
    copies = vendoring.copies_in_log(log)
    if copies:
        return _remove_vendored_copies(spec, copies)
    return (
        _fix_system_layer(spec, log)
        or _drop_holder_of_the_project(spec, log)
        or _fix_unbuildable(spec, declared, log)
        or _take_nearest_release(spec, declared, log)
        or _fix_unavailable(spec, declared, log)
        or _fix_conflict(spec, declared, log)
        or _drop_optional_requirements(spec, declared)
    )


def _put_on_the_path(spec: PythonSpec, failed_path: str) -> PythonAutofix | None:
    """Stop installing the project at `failed_path`, which is its root or its Cargo manifest."""
    roots = [root for root in spec.roots if root not in spec.uninstalled]
    if not roots:
        return None
    enclosing = [root for root in roots if f"{failed_path}/".startswith(join(root, ""))]
    root = max(enclosing, key=len, default=roots[0])
    note = f"Put the project in {root or '.'} on the path with a .pth file: it does not install."
    return PythonAutofix(spec.but(uninstalled=[*spec.uninstalled, root]), note)


def _remove_vendored_copies(spec: PythonSpec, copies: dict[str, str]) -> PythonAutofix | None:
    """Have every layer remove its copies of these modules.

    Debian's Python packages go too. They would bring pip back, and tests cannot import them.
    """
    if copies.keys() <= spec.vendored.keys():
        return None
    kept = [name for name in spec.system_packages if not name.startswith("python3-")]
    spec = spec.but(vendored=spec.vendored | copies, build_tools=[], system_packages=kept)
    note = f"Left other packages' copies of {', '.join(copies)} out of every layer."
    return PythonAutofix(spec, note)


def _fix_system_layer(spec: PythonSpec, log: str) -> PythonAutofix | None:
    if "The system layer failed" not in log:
        return None
    return fix_system_packages(spec, log)


def _drop_holder_of_the_project(spec: PythonSpec, log: str) -> PythonAutofix | None:
    """Drop a dependency that installs the project's own modules."""
    found = _HOLDS_THE_PROJECT.search(log)
    if not found:
        return None
    return _drop(spec, canonicalize_name(found[1]), "it holds the project")


def _fix_unbuildable(
    spec: PythonSpec, declared: DeclaredRequirements, log: str
) -> PythonAutofix | None:
    """Get past a package that does not build. An older Python may have a wheel of it."""
    found = _UNBUILDABLE.search(log)
    if not found:
        return None
    name = canonicalize_name(found[1])
    autofix = fix_system_packages(spec, log)
    if not autofix and name in names_of(declared.core):
        is_old = spec.python in ("3.6", "3.7", "3.8", "3.9")
        autofix = use_python_of_ci(spec) if is_old else use_older_python(spec)
    reason = "it does not build"
    return autofix or _unpin(spec, declared, name, reason) or _drop(spec, name, reason)


def _take_nearest_release(
    spec: PythonSpec, declared: DeclaredRequirements, log: str
) -> PythonAutofix | None:
    """Take the release that is nearest to a missing one. It may be from after the fix's day."""
    for found in _OUT_OF_REACH.finditer(log):
        name = canonicalize_name(found[1] or found[3] or found[5])
        limits = found[2] or found[4] or found[6] or ""
        is_dispensable = not limits and name in names_of(declared.optional) - names_of(
            declared.core
        )
        settled = names_of(spec.nearest + spec.loosened + spec.insisted + spec.overridden)
        if is_dispensable or name in settled:
            continue
        lines = [line for line in declared.core + declared.optional if name_of(line) == name]
        lines += [
            name + each for each in re.findall(rf"depends on {re.escape(name)}{_LIMITS}", log)
        ]
        wanted = name + limits if limits else next(iter(lines), name)
        spec = spec.but(nearest=[*spec.nearest, wanted], late=[*spec.late, name])
        note = f"Took the nearest release for {wanted}: the index has none of that day."
        return PythonAutofix(spec, note)
    return None


def _fix_unavailable(
    spec: PythonSpec, declared: DeclaredRequirements, log: str
) -> PythonAutofix | None:
    """Get past a package, or a version of one, that the index did not have on the fix's day."""
    reason = "the index has no such release of that day"
    for found in _UNAVAILABLE.finditer(log):
        name = canonicalize_name("".join(found.groups(default="")))  # Only one group matches.
        has_no_release = "was not found" in found[0] or "no versions of" in found[0]
        autofix = None
        if not has_no_release:
            autofix = _unpin(spec, declared, name, reason) or _override(spec, name, reason)
        autofix = autofix or _drop(spec, name, reason)
        if autofix:
            return autofix
    return None


def _fix_conflict(
    spec: PythonSpec, declared: DeclaredRequirements, log: str
) -> PythonAutofix | None:
    """Unpin or else drop a package in a conflict: one of the tests before one of the project."""
    if "unsatisfiable" not in log:
        return None
    explanation = log.split("hint:")[0]
    words = [canonicalize_name(word) for word in reversed(re.findall(_NAME, explanation))]
    core = names_of(declared.core)
    optional = names_of(declared.optional + spec.added) - core
    for names in (optional, core):
        involved = [word for word in dict.fromkeys(words) if word in names]
        choices = [_unpin(spec, declared, name, "it conflicts") for name in involved]
        choices += [_drop(spec, name, "it conflicts") for name in involved]
        for autofix in choices:
            if autofix:
                return autofix
    return None


def _drop_optional_requirements(
    spec: PythonSpec, declared: DeclaredRequirements
) -> PythonAutofix | None:
    if spec.bare or not declared.optional:
        return None
    return PythonAutofix(spec.but(bare=True), "Fell back to the base install and pytest's plugins.")


def _unpin(
    spec: PythonSpec, declared: DeclaredRequirements, name: str, reason: str
) -> PythonAutofix | None:
    """Ignore the version limits that the project sets on a package, if it sets any."""
    lines = [*declared.core, *declared.optional, *spec.added]
    is_limited = any(name_of(line) == name and re.search("[<>=]", line) for line in lines)
    if name in names_of(spec.nearest):  # That release does not serve either.
        nearest = [line for line in spec.nearest if name_of(line) != name]
        spec = spec.but(nearest=nearest, late=[each for each in spec.late if each != name])
    elif name in spec.loosened + spec.insisted or not is_limited:
        return None
    spec = spec.but(loosened=[*spec.loosened, name], added=without_limits(spec.added, [name]))
    return PythonAutofix(spec, f"Unpinned {name}: {reason}.")


def _override(spec: PythonSpec, name: str, reason: str) -> PythonAutofix | None:
    """Ignore the version limits that other packages set on a package, too."""
    if name in names_of(spec.overridden + spec.insisted):
        return None
    note = f"Allowed any {name}: {reason}."
    return PythonAutofix(spec.but(overridden=[*spec.overridden, name]), note)


def _drop(spec: PythonSpec, name: str, reason: str) -> PythonAutofix | None:
    if name in {*spec.dropped, *spec.insisted, *ALWAYS_INSTALLED}:
        return None
    return PythonAutofix(spec.but(dropped=[*spec.dropped, name]), f"Dropped {name}: {reason}.")
