"""Debian packages: the layer that installs them, and the mends that change their list."""

import re
from collections.abc import Mapping

from bugquarry.templates import render
from envbuilder.docker.recipe import Layer


def system_layer(packages: tuple[str, ...], name: str = "system") -> Layer:
    return Layer(
        name=name, script=render("envbuilder.docker", "system_packages.sh.j2", packages=packages)
    )


def autofix(
    packages: list[str], signs: Mapping[str, str], log: str
) -> tuple[list[str], str] | None:
    """Leave out those that apt failed on; or add those whose sign of absence is in the log."""
    if "The system layer failed" in log:
        unknown = re.findall(r"Unable to locate package (\S+)|Package '(\S+)' has no install", log)
        names = {a or b for a, b in unknown} & set(packages) or set(packages)
        kept = [name for name in packages if name not in names]
        return kept, f"Left out {', '.join(sorted(names))}: apt failed."
    if new := [
        name for name, sign in signs.items() if re.search(sign, log) and name not in packages
    ]:
        return sorted(packages + new), f"Added the system packages {', '.join(new)}."
    return None
