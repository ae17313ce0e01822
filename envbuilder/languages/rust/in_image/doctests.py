"""Stable names for doctests. rustdoc names one by its line, and we by its file and its item."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from envbuilder.languages.rust.in_image.item import Item, ItemChain, names_of
from envbuilder.languages.rust.in_image.outline import parse

_LISTING_LINE = re.compile(r"(?m)^((\S.*?) - .*\(line (\d+)\).*): test$")
_PASSED_LINE = re.compile(r"(?m)^test (.*\(line \d+\))(?: - [\w ]+)? \.\.\. ok$")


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


def filter_arguments(wanted: list[Doctest], all_doctests: list[Doctest]) -> list[str]:
    """Return the arguments that make rustdoc run these doctests, and as few others as can be.

    rustdoc splits its arguments at spaces, so we select by line, and skip others word by word.
    """
    line_filters = list(dict.fromkeys(f"{doctest.line})" for doctest in wanted))
    wanted_names = " ".join(doctest.rustdoc_name for doctest in wanted)
    arguments = list(line_filters)
    for other in all_doctests:
        if not any(line_filter in other.rustdoc_name for line_filter in line_filters):
            continue
        for word in other.rustdoc_name.split():
            if word not in wanted_names:
                arguments += ["--skip", word]
    return arguments


def passed_in(output: str) -> set[str]:
    """Return rustdoc's names of the doctests that passed in a run.

    What a test has printed follows the line `failures:`, and so cannot pass for a result.
    """
    return set(_PASSED_LINE.findall(output.partition("\nfailures:\n")[0]))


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
