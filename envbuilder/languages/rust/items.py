"""The tests in a parsed file, and what two versions of it have in common."""

import re
from collections.abc import Iterator

from envbuilder.languages.rust.in_image.outline import Item, path_of


def tests_in(root: Item) -> Iterator[tuple[str, str, list[str]]]:
    """Each test's path, its code without spacing, and the attributes above it."""
    for chain in root.walk():
        item = chain[-1]
        names = [item.name] if item.runs_as_test else []
        if item.kind == "macro_invocation":  # It may define tests, named by `fn` or by its start.
            names = re.findall(r"\bfn\s+(\w+)", item.body) if "#[test]" in item.body else []
            names = names or re.findall(r"!\s*[({]\s*(\w+)\s*[,:]", item.body)[:1]
        attributes = [attribute for each in chain for attribute in each.attributes]
        for name in names:
            code = re.sub(r"[\s,]", "", item.body)
            yield "::".join([*path_of(chain[:-1]), name]), code, attributes


def test_code(root: Item) -> list[str]:
    return [chain[-1].text for chain in root.walk() if chain[-1].is_test]


def twins(root: Item, other: Item) -> Iterator[tuple[tuple[Item, ...], Item]]:
    """The items that both versions of a file have."""
    by_keys = {tuple(item.key for item in chain): chain[-1] for chain in other.walk()}
    for chain in root.walk():
        if twin := by_keys.get(tuple(item.key for item in chain)):
            yield chain, twin
