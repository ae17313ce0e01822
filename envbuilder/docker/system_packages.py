"""Debian packages: the layer that installs them, and the autofix that changes their list."""

import re
from collections.abc import Mapping

from bugquarry.templates import render
from envbuilder.docker.recipe import Layer

_UNKNOWN_TO_APT = re.compile(r"Unable to locate package (\S+)|Package '(\S+)' has no install")


def system_layer(packages: tuple[str, ...], name: str = "system") -> Layer:
    """Return the layer that installs these packages with apt."""
    script = render("envbuilder.docker", "system_packages.sh.j2", packages=packages)
    return Layer(name=name, script=script)


def autofix(
    packages: list[str], signs: Mapping[str, str], log: str
) -> tuple[list[str], str] | None:
    """Return a list of packages that may cure a failure, with a note of what changed, or `None`.

    If apt failed, the packages that it failed on are left out. Otherwise those are added that the
    log shows to be missing: `signs` has a regular expression for each.
    """
    if "The system layer failed" in log:
        return _without_failed(packages, log)
    missing = [name for name in signs if name not in packages and re.search(signs[name], log)]
    if missing:
        return sorted(packages + missing), f"Added the system packages {', '.join(missing)}."
    return None


def _without_failed(packages: list[str], log: str) -> tuple[list[str], str]:
    """Leave out the packages that apt does not know. If it names none of ours, leave out all."""
    unknown = {found[1] or found[2] for found in _UNKNOWN_TO_APT.finditer(log)}
    failed = unknown & set(packages)
    if not failed:
        failed = set(packages)
    kept = [name for name in packages if name not in failed]
    return kept, f"Left out {', '.join(sorted(failed))}: apt failed."
