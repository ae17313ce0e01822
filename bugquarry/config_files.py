"""Reading a mined project's TOML and YAML, where any value may be missing or of the wrong type."""

import tomllib
from typing import Any

from bugquarry.git import Tree

Table = dict[str, Any]


def read_toml(tree: Tree, path: str) -> Table:
    """Return a file's top table, which is empty if the file is missing or cannot be parsed."""
    if path not in tree:
        return {}
    try:
        return tomllib.loads(tree.read(path))
    except (ValueError, RecursionError):  # A number of too many digits is no `TOMLDecodeError`.
        return {}


def table(value: object, *keys: str) -> Table:
    """Return the table that these keys lead to, or an empty one if they lead to anything else."""
    found = _value_at(value, keys)
    return found if isinstance(found, dict) else {}


def string(value: object, *keys: str) -> str | None:
    """Return the string that these keys lead to, or None if they lead to anything else."""
    found = _value_at(value, keys)
    return found if isinstance(found, str) else None


def strings(value: object) -> list[str]:
    """Return the strings in a list, or none if the value is no list."""
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, str)]


def _value_at(value: object, keys: tuple[str, ...]) -> object:
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value
