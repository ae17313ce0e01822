"""Reading a project's TOML and YAML, where any value may be of any type."""

import tomllib
from typing import Any

from bugquarry.git import Tree

Table = dict[str, Any]


def read_toml(tree: Tree, path: str) -> Table:
    try:
        return tomllib.loads(tree.read(path)) if path in tree else {}
    except (tomllib.TOMLDecodeError, RecursionError):
        return {}


def table(value: Any, *keys: str) -> Table:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def strings(value: Any) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []
