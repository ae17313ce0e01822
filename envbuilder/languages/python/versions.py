"""Choosing a Python version."""

import re
from datetime import date, timedelta
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version


class PythonRelease(NamedTuple):
    """One minor version of Python."""

    exact: str
    """The patch release to install. It is fixed, so that a recipe means the same next year."""
    first_day: date


PYTHONS = {
    "3.6": PythonRelease("3.6.15", date(2016, 12, 23)),
    "3.7": PythonRelease("3.7.12", date(2018, 6, 27)),
    "3.8": PythonRelease("3.8.20", date(2019, 10, 14)),
    "3.9": PythonRelease("3.9.23", date(2020, 10, 5)),
    "3.10": PythonRelease("3.10.22", date(2021, 10, 4)),
    "3.11": PythonRelease("3.11.17", date(2022, 10, 24)),
    "3.12": PythonRelease("3.12.15", date(2023, 10, 2)),
    "3.13": PythonRelease("3.13.16", date(2024, 10, 7)),
    "3.14": PythonRelease("3.14.8", date(2025, 10, 7)),
}
WITHOUT_EDITABLE_INSTALLS = "3.6"
"""No setuptools that runs on it can make the editable installs of PEP 660."""
OLDEST_PREFERRED = "3.8"
_TIME_UNTIL_WHEELS = timedelta(days=300)
"""How long after a Python's release most packages have wheels for it."""
_NEWEST_PREFERRED = Version("3.12")


def allowed(requires_python: list[str]) -> list[str]:
    """Return the versions that these `requires-python` values allow, oldest first.

    A value that is invalid, or that would leave no version, is ignored.
    """
    versions = list(PYTHONS)
    for text in requires_python:
        try:
            specifier = SpecifierSet(text)
        except InvalidSpecifier:
            continue
        remaining = [
            version
            for version in versions
            if specifier.contains(version) or specifier.contains(PYTHONS[version].exact)
        ]
        if remaining:
            versions = remaining
    return versions


def named_in(texts: list[str]) -> list[str]:
    """Return the versions that CI's settings name, oldest first."""
    named = re.findall(r"\b3\.\d+", " ".join(texts))
    return [version for version in PYTHONS if version in named]


def choose(versions: list[str], named_by_ci: list[str], day: date) -> str:
    """Return the newest version that CI ran and that had wheels on that day, or else the oldest.

    One before 3.8 is chosen only where the project allows no other. Its runs are slower.
    """
    preferred = [version for version in versions if Version(version) >= Version(OLDEST_PREFERRED)]
    if not preferred:
        return versions[-1]
    named = named_in(named_by_ci)
    tested = [version for version in preferred if version in named] or preferred
    for version in reversed(tested):
        had_wheels = PYTHONS[version].first_day + _TIME_UNTIL_WHEELS <= day
        if had_wheels and Version(version) <= _NEWEST_PREFERRED:
            return version
    return tested[0]
