"""The outline of a Cargo manifest, whose items are its tables.

A TOML parser would not do: the items' texts must add up to the file, byte for byte.
"""

import re
from collections.abc import Collection

from envbuilder.languages.rust.in_image.item import Item, number_keys

_TABLE_HEADER = re.compile(
    r"(?m)(?:^[ \t]*(?:#.*)?\r?\n)*"  # The comments and blank lines above a header go with it.
    r"^[ \t]*\[\[?[ \t]*([\w-]+(?:\..*?)?)[ \t]*\]\]?[ \t]*(?:#.*)?\r?$"
)
_ENTRY = re.compile(r"(?m)^([\w-]+)[\w.-]* *=")
_TEST_TABLE = re.compile(r"(target\..*\.)?dev[-_]dependencies(\..*)?|test|bench")


def parse_manifest(text: str, test_dependencies: Collection[str]) -> Item:
    """Return a manifest's tables. `[workspace.dependencies]` is divided further, into entries."""
    tables = _split_at(_TABLE_HEADER, text)
    for table in tables:
        table.is_test = bool(_TEST_TABLE.fullmatch(table.name))
        if table.name == "workspace.dependencies":
            table.children = _split_at(_ENTRY, table.body)
            table.body = ""
            for entry in table.children:
                entry.is_test = entry.name in test_dependencies
            number_keys(table.children)
    number_keys(tables)
    return Item("", children=tables)


def _split_at(header: re.Pattern[str], text: str) -> list[Item]:
    """Return an unnamed item for the text before the first header, and an item for each header."""
    items = []
    name = ""
    start = 0
    for match in header.finditer(text):
        items.append(Item(name, name=name, body=text[start : match.start()]))
        name = match[1]
        start = match.start()
    items.append(Item(name, name=name, body=text[start:]))
    return items
