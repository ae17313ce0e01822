"""An item of a Rust file or a Cargo manifest: a function, a module, a table and so on."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

_TEST_ATTRIBUTE = re.compile(
    r"#\[\s*(\w+::)*(test|bench|rstest|test_case|quickcheck|proptest|\w+_test)\s*[\](]"
)


@dataclass
class Item:
    """A piece of a file. Its text is `lead`, `doc`, `body`, the children and then `tail`."""

    key: str
    """Identifies the item across versions of the file. Test specs store keys: keep their form."""
    kind: str = ""
    """The type of its tree-sitter node."""
    name: str = ""
    is_test: bool = False
    """Whether it belongs to the tests, as a test or as a helper."""
    attributes: list[str] = field(default_factory=list)
    lead: str = ""
    """The blank lines, comments and attributes before the doc comment."""
    doc: str = ""
    body: str = ""
    """The rest of the item or, if it has children, the rest up to its opening brace."""
    children: list[Item] = field(default_factory=list)
    """The items inside it. In Rust, the first holds the inner attributes and inner docs."""
    tail: str = ""

    @property
    def text(self) -> str:
        inside = "".join(child.text for child in self.children)
        return f"{self.lead}{self.doc}{self.body}{inside}{self.tail}"

    @property
    def runs_as_test(self) -> bool:
        """Whether it has an attribute such as `#[test]`."""
        return any(_TEST_ATTRIBUTE.match(attribute) for attribute in self.attributes)

    @property
    def is_public(self) -> bool:
        signature = self.body.partition("{")[0]
        return bool(re.search(r"(?m)^\s*pub\b", signature))

    @property
    def is_macro_call(self) -> bool:
        return self.kind == "macro_invocation"

    @property
    def is_module(self) -> bool:
        return self.kind == "mod_item"

    @property
    def declares_module_file(self) -> bool:
        """Whether it is a `mod name;`, whose items lie in another file."""
        return self.is_module and not self.children

    def walk(self, above: ItemChain = ()) -> Iterator[ItemChain]:
        """Yield the chain of every item below this one, in the file's order."""
        for child in self.children:
            chain = (*above, child)
            yield chain
            yield from child.walk(chain)

    def descendants(self) -> list[Item]:
        return [chain[-1] for chain in self.walk()]


ItemChain = tuple[Item, ...]
"""The items that enclose an item, outermost first, and then the item itself."""


def names_of(chain: ItemChain) -> list[str]:
    return [item.name for item in chain if item.name]


def keys_of(chain: ItemChain) -> tuple[str, ...]:
    return tuple(item.key for item in chain)


def attributes_of(chain: ItemChain) -> list[str]:
    return [attribute for item in chain for attribute in item.attributes]


def words_in(text: str) -> set[str]:
    """Return every identifier that a piece of code may mention."""
    return set(re.findall(r"\w+", text))


def number_keys(siblings: list[Item]) -> None:
    """Make the siblings' keys unique by appending a number to each.

    A test item with the key of a code item replaces that code under test, so it counts as code.
    """
    code_keys = {item.key for item in siblings if not item.is_test}
    seen: Counter[str] = Counter()
    for item in siblings:
        if item.key in code_keys:
            item.is_test = False
        seen[item.key] += 1
        item.key += f" {seen[item.key]}"


def without_number(key: str) -> str:
    return key.rpartition(" ")[0]
