"""What it takes for `#[cfg(...)]` attributes to hold."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

_TOKEN = re.compile(r'\w+\s*=\s*"[^"]*"|\w+|[()]')
_CFG = re.compile(r"#!?\[\s*cfg\s*\((.*)\)\s*\]", re.DOTALL)
_MAX_TOKENS = 400


class _Predicate(NamedTuple):
    name: str
    operands: list[_Predicate]


def conditions(
    attributes: Iterable[str], fact: Callable[[str], bool | None]
) -> dict[str, bool] | None:
    """A choice for each atom that `fact` leaves open, or `None` if no choice will do.

    An atom is a name, or `name="value"`.
    """
    found = (_CFG.fullmatch(attribute) for attribute in attributes)
    tokens = [token for cfg in found if cfg for token in _TOKEN.findall(cfg[1])][:_MAX_TOKENS]
    return _choose(_Predicate("all", _parse(iter(tokens))), True, fact)


def only_in_tests(attributes: list[str]) -> bool:
    outside = {"test": False, "doctest": False}
    return conditions(attributes, outside.get) is None and conditions(attributes, _open) is not None


def _open(atom: str) -> None:
    return None


def _parse(tokens: Iterator[str]) -> list[_Predicate]:
    found: list[_Predicate] = []
    for token in tokens:
        if token == ")":
            break
        if token != "(":
            found.append(_Predicate("".join(token.split()), []))
        elif found:
            found[-1].operands.extend(_parse(tokens))
    return found


def _choose(
    predicate: _Predicate, wanted: bool, fact: Callable[[str], bool | None]
) -> dict[str, bool] | None:
    name, operands = predicate
    if name not in ("all", "any", "not"):
        known = fact(name)
        return {name: wanted} if known is None else {} if known == wanted else None
    inner = wanted != (name == "not")
    ways = [_choose(operand, inner, fact) for operand in operands]
    possible = [way for way in ways if way is not None]
    if (name == "any") == inner:  # One true operand settles `any`, and one false one `all`.
        return min(possible, key=lambda way: sum(way.values()), default=None)
    merged = {atom: value for way in possible for atom, value in way.items()}
    return merged if len(possible) == len(ways) else None
