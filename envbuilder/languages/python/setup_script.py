"""Reading the requirements that a `setup.py` spells out, without running it."""

import ast
from functools import lru_cache

from bugquarry.config_files import Table, table
from envbuilder.languages.python.parsing import parse

_MAX_STEPS = 10_000
"""Names may refer to each other, so that a short script could take for ever to read."""


@lru_cache(maxsize=64)
def setup_arguments(script: str) -> Table:
    """Return the arguments of `setup()`, as far as they are strings, lists, tables and names."""
    module = parse(script)
    if not module:
        return {}
    reader = _ValueReader(module)
    for node in ast.walk(module):
        match node:
            case ast.Call(func=ast.Name("setup") | ast.Attribute(attr="setup")):
                return reader.keywords(node)
    return {}


class _ValueReader:
    """Gives None for whatever would have to run. A name has the value first assigned to it."""

    def __init__(self, module: ast.Module) -> None:
        self._steps = 0
        self._assigned: dict[str, ast.expr] = {}
        self._reading: set[str] = set()
        for node in ast.walk(module):
            match node:
                case ast.Assign([ast.Name(name)], value):
                    self._assigned.setdefault(name, value)

    def keywords(self, call: ast.Call) -> Table:
        found: Table = {}
        for keyword in call.keywords:
            value = self._value(keyword.value)
            found |= {keyword.arg: value} if keyword.arg else table(value)
        return found

    def _value(self, node: ast.expr) -> object:
        self._steps += 1
        if self._steps > _MAX_STEPS:
            return None
        match node:
            case ast.Constant(str(text)):
                return text
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return [line for item in items for line in self._lines(item)]
            case ast.BinOp(left, ast.Add(), right):
                parts = [self._value(left), self._value(right)]
                return [line for part in parts if isinstance(part, list) for line in part] or None
            case ast.Dict(keys, values):
                pairs = zip(keys, values, strict=True)
                return {str(self._value(key)): self._value(value) for key, value in pairs if key}
            case ast.Call(func=ast.Name("dict")):
                return self.keywords(node)
            case ast.Name(name) if name in self._assigned and name not in self._reading:
                return self._value_of_name(name)
        return None

    def _value_of_name(self, name: str) -> object:
        if len(self._reading) > 20:
            return None
        self._reading.add(name)
        value = self._value(self._assigned[name])
        self._reading.remove(name)
        return value

    def _lines(self, item: ast.expr) -> list[object]:
        value = self._value(item.value if isinstance(item, ast.Starred) else item)
        return value if isinstance(value, list) else [value]
