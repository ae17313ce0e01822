"""Names for doctests that hold when lines move: the file and the item, not rustdoc's line."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from envbuilder.languages.rust.in_image.outline import Item, parse, path_of

_LISTED = re.compile(r"(?m)^((\S.*?) - .*\(line (\d+)\).*): test$")


class Doctest(NamedTuple):
    listed: str
    """Its name as rustdoc has it."""
    file: str
    line: int


def doctest_name(file: str, chain: tuple[Item, ...]) -> str:
    return "::".join([file, *path_of(chain)])


def read_listing(listing: str, package: Path) -> dict[str, Doctest]:
    """Return the doctests that rustdoc has listed, by name."""
    found = {Doctest(name, file, int(line)) for name, file, line in _LISTED.findall(listing)}
    outlines: dict[Path, Item] = {}
    named = []
    for doctest in sorted(found, key=lambda each: (each.file, each.line, each.listed)):
        # rustdoc's paths start at the package in old versions, and at the workspace in new ones.
        places = (folder / doctest.file for folder in (package, *package.parents))
        path = next((place for place in places if place.is_file()), None)
        if path and path not in outlines:
            outlines[path] = parse(path.name, path.read_bytes().decode(errors="replace"))
        file = str(path or doctest.file).removeprefix(f"{package}/")
        name = doctest_name(file, enclosing(outlines[path], doctest.line) if path else ())
        named.append((name, doctest))
    return numbered(named)


def numbered(doctests: Iterable[tuple[str, Doctest]]) -> dict[str, Doctest]:
    """Tell apart doctests of one name: the second gets `[2]`, and so on."""
    seen: Counter[str] = Counter()
    named = {}
    for name, doctest in doctests:
        seen[name] += 1
        named[name if seen[name] == 1 else f"{name}[{seen[name]}]"] = doctest
    return named


def filter_for(doctest: Doctest, every: list[Doctest]) -> list[str]:
    """Arguments that select one doctest. rustdoc splits them at spaces, so none may hold one."""
    wanted = f"{doctest.line})"
    arguments = [wanted]
    for other in every:
        if wanted in other.listed and other != doctest:
            words = (word for word in other.listed.split() if word not in doctest.listed)
            arguments += [part for word in words for part in ("--skip", word)]
    return arguments


def enclosing(scope: Item, line: int) -> tuple[Item, ...]:
    """Return the items around a line, outermost first. It counts from 1, within the scope."""
    for item in scope.children:
        if line <= item.text.count("\n"):
            inside = line - f"{item.lead}{item.doc}{item.body}".count("\n")
            return (item, *enclosing(item, inside)) if inside > 0 else (item,)
        line -= item.text.count("\n")
    return ()
