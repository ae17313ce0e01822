"""What the autofix rules for failed installs and for failed test runs have in common."""

from typing import NamedTuple

from envbuilder.docker import system_packages
from envbuilder.languages.python.knowledge import KNOWLEDGE
from envbuilder.languages.python.spec import PythonSpec


class PythonAutofix(NamedTuple):
    """A spec that may avoid a failure."""

    spec: PythonSpec
    note: str
    """What was changed, for the attempt log."""


def fix_system_packages(spec: PythonSpec, log: str) -> PythonAutofix | None:
    """Add the Debian packages that the log shows to be missing, or drop those that apt refused."""
    change = system_packages.autofix(spec.system_packages, KNOWLEDGE.system_packages, log)
    if not change:
        return None
    packages, note = change
    return PythonAutofix(spec.but(system_packages=packages), note)


def use_older_python(spec: PythonSpec) -> PythonAutofix | None:
    """Move to the next older Python, and rule out this one and all newer ones."""
    older = spec.pythons[: spec.pythons.index(spec.python)]
    if not older:
        return None
    return _use_python(spec, older[-1], older)


def use_python_of_ci(spec: PythonSpec) -> PythonAutofix | None:
    """Move to the newest Python that CI ran, if this one is newer than all of those."""
    older = spec.pythons[: spec.pythons.index(spec.python)]
    if not spec.ci_pythons or spec.ci_pythons[-1] not in older:
        return None
    return _use_python(spec, spec.ci_pythons[-1], older)


def use_newer_python(spec: PythonSpec) -> PythonAutofix | None:
    """Move to the next newer Python, and rule out this one and all older ones."""
    newer = spec.pythons[spec.pythons.index(spec.python) + 1 :]
    if not newer:
        return None
    return _use_python(spec, newer[0], newer)


def _use_python(spec: PythonSpec, python: str, remaining: list[str]) -> PythonAutofix:
    return PythonAutofix(spec.but(python=python, pythons=remaining), f"Moved to Python {python}.")
