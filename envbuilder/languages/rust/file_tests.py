"""The tests in a file's outline, and the items that two versions of a file have in common."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from envbuilder.languages.rust.in_image.item import (
    Item,
    ItemChain,
    attributes_of,
    keys_of,
    names_of,
)


class RustTest(NamedTuple):
    name: str
    """Its path within the file, such as `tests::parses`."""
    code: str
    """Without spacing and commas, so that formatting does not count as a change."""
    attributes: list[str]
    """Its own, and those of the items around it."""


def tests_in(outline: Item) -> list[RustTest]:
    """Return a file's test functions, and the tests that its macro calls seem to define."""
    tests = []
    for chain in outline.walk():
        item = chain[-1]
        for name in _test_names(item):
            path = "::".join([*names_of(chain[:-1]), name])
            tests.append(RustTest(path, re.sub(r"[\s,]", "", item.body), attributes_of(chain)))
    return tests


def _test_names(item: Item) -> list[str]:
    """A macro call names its tests by `fn` or, failing that, by its first argument."""
    if item.is_macro_call:
        functions: list[str] = re.findall(r"\bfn\s+(\w+)", item.body)
        if functions and "#[test]" in item.body:
            return functions
        return re.findall(r"!\s*[({]\s*(\w+)\s*[,:]", item.body)[:1]
    if item.runs_as_test:
        return [item.name]
    return []


def test_code(outline: Item) -> list[str]:
    """Return the text of each item that belongs to the tests, helpers included."""
    return [item.text for item in outline.descendants() if item.is_test]


def common_items(outline: Item, other: Item) -> Iterator[tuple[ItemChain, Item]]:
    """Yield the chain of each item that both versions have, with the other version's item."""
    other_items = {keys_of(chain): chain[-1] for chain in other.walk()}
    for chain in outline.walk():
        counterpart = other_items.get(keys_of(chain))
        if counterpart:
            yield chain, counterpart
