"""Reading the versions that a project's lock file pins."""

from bugquarry.config_files import Table, read_toml, table
from bugquarry.git import Tree
from bugquarry.paths import folders_above, join
from envbuilder.languages.python.requirements import PIN

_LOCK_FILES = ("uv.lock", "poetry.lock", "pdm.lock")


def locked_pins(tree: Tree, root: str) -> list[str]:
    """Return the pins, as `name==version`, of the nearest lock file at or above a project."""
    for folder in folders_above(join(root, "pyproject.toml")):
        for name in _LOCK_FILES:
            pins = _read_pins(tree, join(folder, name))
            if pins:
                return pins
    return []


def _read_pins(tree: Tree, path: str) -> list[str]:
    lock = read_toml(tree, path)
    packages = lock.get("package") or lock.get("distribution")  # The latter is uv's early name.
    if not isinstance(packages, list):
        return []
    pins = []
    for package in map(table, packages):
        pin = f"{package.get('name', '')}=={package.get('version', '')}"
        if PIN.fullmatch(pin) and not _is_from_poetry_1_0(package):
            pins.append(pin)
    return pins


def _is_from_poetry_1_0(package: Table) -> bool:
    """Return whether an entry is from Poetry 1.0 or older, which sorted its keys.

    Such projects get the newest releases of their day, as they did in version 0.1.0.
    """
    return list(package)[:1] == ["category"]
