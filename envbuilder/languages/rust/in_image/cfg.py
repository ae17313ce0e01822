"""Finding what must be switched on or off for `#[cfg(...)]` attributes to hold.

An option is what a `cfg` predicate tests: a name such as `unix`, or a pair such as `feature="std"`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import NamedTuple

CfgOptions = dict[str, bool]
"""Whether each option is on."""
KnownValue = Callable[[str], bool | None]
"""Gives an option's fixed value, or `None` if the option may be chosen."""

_TOKEN = re.compile(r'\w+\s*=\s*"[^"]*"|\w+|[()]')
_CFG = re.compile(r"#!?\[\s*cfg\s*\((.*)\)\s*\]", re.DOTALL)
_MAX_TOKENS = 400
_OUTSIDE_TESTS = {"test": False, "doctest": False}


class _Predicate(NamedTuple):
    name: str
    """`all`, `any`, `not` or an option."""
    operands: list[_Predicate]


def required_options(
    attributes: Iterable[str], known_value: KnownValue, usual: Collection[str] = ()
) -> CfgOptions | None:
    """Return values for the free options that satisfy the attributes, or `None` if none do.

    Of several solutions, take the one that switches on fewest besides the `usual` options.
    """
    tokens = []
    for attribute in attributes:
        cfg = _CFG.fullmatch(attribute)
        if cfg:
            tokens += _TOKEN.findall(cfg[1])
    predicates = _parse(iter(tokens[:_MAX_TOKENS]))
    return _solve(_Predicate("all", predicates), True, known_value, usual)


def only_in_tests(attributes: list[str]) -> bool:
    """Return whether an item with these attributes is compiled for tests, and for nothing else."""
    if required_options(attributes, _OUTSIDE_TESTS.get) is not None:
        return False
    return required_options(attributes, lambda option: None) is not None


def _parse(tokens: Iterator[str]) -> list[_Predicate]:
    """Read predicates up to the closing parenthesis."""
    predicates: list[_Predicate] = []
    for token in tokens:
        if token == ")":
            break
        if token != "(":
            predicates.append(_Predicate("".join(token.split()), []))
        elif predicates:
            predicates[-1].operands.extend(_parse(tokens))
    return predicates


def _solve(
    predicate: _Predicate, wanted: bool, known_value: KnownValue, usual: Collection[str]
) -> CfgOptions | None:
    """Return options that give a predicate the wanted value, or `None` if none do."""
    if predicate.name not in ("all", "any", "not"):
        return _solve_option(predicate.name, wanted, known_value)
    if predicate.name == "not":
        wanted = not wanted
    results = [_solve(operand, wanted, known_value, usual) for operand in predicate.operands]
    solutions = [result for result in results if result is not None]
    # One true operand makes `any` true, and one false operand makes `all` false.
    one_is_enough = (predicate.name == "any") == wanted
    if one_is_enough:
        return min(solutions, key=partial(_count_switched_on, usual=usual), default=None)
    if len(solutions) < len(results):
        return None
    merged: CfgOptions = {}
    for solution in solutions:
        merged.update(solution)
    return merged


def _solve_option(option: str, wanted: bool, known_value: KnownValue) -> CfgOptions | None:
    value = known_value(option)
    if value is None:
        return {option: wanted}
    if value == wanted:
        return {}
    return None


def _count_switched_on(options: CfgOptions, usual: Collection[str]) -> int:
    return sum(is_on for option, is_on in options.items() if option not in usual)
