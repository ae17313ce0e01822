"""Telling which installed packages a run has imported."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from envbuilder.languages.python.in_image.installed import ENVIRONMENT


def packages_of(modules: Iterable[str]) -> list[str]:
    """Return the packages that have a file under the top-level name of one of these modules."""
    names = {module.partition(".")[0] for module in modules}
    return [package for package, own in _top_level_names().items() if not names.isdisjoint(own)]


@lru_cache(maxsize=None)
def _top_level_names() -> dict[str, set[str]]:
    names = {}
    for record in ENVIRONMENT.glob("lib/*/site-packages/*.dist-info/RECORD"):
        lines = record.read_text(errors="replace").splitlines()
        package = record.parent.name.partition("-")[0]
        names[package] = {line.partition("/")[0].partition(".")[0] for line in lines}
    return names
