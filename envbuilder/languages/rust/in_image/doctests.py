"""Stable names for doctests. rustdoc names one by its line, and we by its file and its item."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from envbuilder.languages.rust.in_image.item import Item, ItemChain, names_of
from envbuilder.languages.rust.in_image.outline import parse

_LISTING_LINE = re.compile(r"(?m)^((\S.*?) - .*\(line (\d+)\).*): test$")


class Doctest(NamedTuple):
    """A doctest as rustdoc lists it."""

    rustdoc_name: str
    file: str
    line: int


def doctest_name(file: str, chain: ItemChain) -> str:
    """Return our name for an item's first doctest, such as `src/lib.rs::Parser::new`."""
    return "::".join([file, *names_of(chain)])


def read_listing(listing: str, package: Path) -> dict[str, Doctest]:
    """Return the doctests in the output of `cargo test --doc -- --list`, by our names."""
    listed = {Doctest(name, file, int(line)) for name, file, line in _LISTING_LINE.findall(listing)}
    outlines: dict[Path, Item] = {}
    named = []
    for doctest in sorted(listed, key=lambda test: (test.file, test.line, test.rustdoc_name)):
        path = _find_file(doctest.file, package)
        chain: ItemChain = ()
        if path:
            if path not in outlines:
                outlines[path] = parse(path.name, path.read_bytes().decode(errors="replace"))
            chain = items_around(outlines[path], doctest.line)
        file = str(path or doctest.file).removeprefix(f"{package}/")
        named.append((doctest_name(file, chain), doctest))
    return with_unique_names(named)


def _find_file(file: str, package: Path) -> Path | None:
    """rustdoc's paths start at the package in old versions, and at the workspace in new ones."""
    for folder in (package, *package.parents):
        if (folder / file).is_file():
            return folder / file
    return None


def with_unique_names(doctests: Iterable[tuple[str, Doctest]]) -> dict[str, Doctest]:
    """Return the doctests by name. The second of one name gets `[2]`, and so on."""
    seen: Counter[str] = Counter()
    named = {}
    for name, doctest in doctests:
        seen[name] += 1
        if seen[name] == 1:
            named[name] = doctest
        else:
            named[f"{name}[{seen[name]}]"] = doctest
    return named


def item_name_of(name: str) -> str:
    """Return a doctest's name without the number that `with_unique_names` gave it."""
    return re.sub(r"\[\d+\]$", "", name)


def filter_arguments(doctest: Doctest, all_doctests: list[Doctest]) -> list[str]:
    """Return the arguments that make rustdoc run just this doctest.

    rustdoc splits its arguments at spaces, so we select by line, and skip others word by word.
    """
    line_filter = f"{doctest.line})"
    arguments = [line_filter]
    for other in all_doctests:
        if other == doctest or line_filter not in other.rustdoc_name:
            continue
        for word in other.rustdoc_name.split():
            if word not in doctest.rustdoc_name:
                arguments += ["--skip", word]
    return arguments


def items_around(scope: Item, line: int) -> ItemChain:
    """Return the items around a line, outermost first. Lines count from 1, within the scope."""
    for item in scope.children:
        line_count = item.text.count("\n")
        if line <= line_count:
            line_inside = line - f"{item.lead}{item.doc}{item.body}".count("\n")
            if line_inside > 0:
                return (item, *items_around(item, line_inside))
            return (item,)
        line -= line_count
    return ()
