"""Choosing a Python version."""

import re
from datetime import date, timedelta
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet


class Release(NamedTuple):
    exact: str
    """The build to install. It is fixed, so that a recipe means the same next year."""
    first_day: date


PYTHONS = {
    "3.8": Release("3.8.20", date(2019, 10, 14)),
    "3.9": Release("3.9.23", date(2020, 10, 5)),
    "3.10": Release("3.10.22", date(2021, 10, 4)),
    "3.11": Release("3.11.17", date(2022, 10, 24)),
    "3.12": Release("3.12.15", date(2023, 10, 2)),
    "3.13": Release("3.13.16", date(2024, 10, 7)),
    "3.14": Release("3.14.8", date(2025, 10, 7)),
}
_WHEELS_TAKE = timedelta(days=300)
_NEWEST_BY_CHOICE = (3, 12)


def number(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def allowed(specifiers: list[str]) -> list[str]:
    """The versions that all `requires-python` values admit; every version if none is left."""
    versions = list(PYTHONS)
    for text in specifiers:
        try:
            admits = SpecifierSet(text).contains
        except InvalidSpecifier:
            continue
        versions = [v for v in versions if admits(v) or admits(PYTHONS[v].exact)] or versions
    return versions


def choose(versions: list[str], named_by_ci: list[str], day: date) -> str:
    """The newest version that CI ran and for which that day's packages had wheels."""
    named = {found for text in named_by_ci for found in re.findall(r"\b3\.\d+", text)}
    tested = [version for version in versions if version in named] or versions
    settled = [
        version
        for version in tested
        if PYTHONS[version].first_day + _WHEELS_TAKE <= day and number(version) <= _NEWEST_BY_CHOICE
    ]
    return settled[-1] if settled else tested[0]
