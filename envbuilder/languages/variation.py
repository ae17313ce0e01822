"""The places in a source file where the audit may vary a fix, and what a test file expects."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, Self

from tree_sitter import Node

Purpose = Literal["error", "warning", "log", "other"]
"""What a message is for."""
SMALLEST_THRESHOLD = 5
"""A smaller number in a comparison mostly counts the parts of something, and is not chosen."""


class Span(NamedTuple):
    """A stretch of a source file, in bytes of UTF-8."""

    start: int
    end: int
    lines: range

    @classmethod
    def of(cls, node: Node) -> Self:
        lines = range(node.start_point[0], node.end_point[0] + 1)
        return cls(node.start_byte, node.end_byte, lines)


class Choice(NamedTuple):
    """Something that a programmer picked, where another might have picked otherwise."""

    kind: Literal["text", "number", "limit", "error", "warning", "order"]
    value: str
    """A piece of a string as it is written, a number, or the type of an error or a warning."""
    span: Span
    other: str = ""
    """Code that picks something else. A text has none, as the audit respells it."""
    label: str = ""
    """What a number is called, or what a limit is compared with."""
    purpose: Purpose = "other"


class Mutation(NamedTuple):
    """A small change that takes away some of what code does."""

    span: Span
    original: str
    replacement: str
    is_crude: bool = False
    """Whether nearly any test would notice it, so that only its passing says something."""

    @classmethod
    def of(cls, node: Node, replacement: str) -> Self:
        return cls(Span.of(node), source_of(node), replacement)


class Expectation(NamedTuple):
    """An assertion that compares a result with a value that holds strings."""

    lines: range
    subject: str
    """The code that gives the result."""
    relation: Literal["equals", "contains"]
    expected: str
    """The code of the value."""
    strings: list[str]
    stands_alone: bool
    """Whether it can be understood without the rest of its test."""


def source_of(node: Node | None) -> str:
    """Return a node's text exactly, or an empty string if there is no node."""
    if node is None or node.text is None:
        return ""
    return node.text.decode(errors="surrogateescape")


def nodes_below(root: Node) -> Iterator[Node]:
    """Yield the named nodes of a tree in order, starting with its root."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(node.named_children)


def replaced(source: str, replacements: Iterable[tuple[Span, str]]) -> str:
    """Return the source with these spans replaced. One that holds a later one is left out."""
    data = source.encode(errors="surrogateescape")
    untouched = len(data)
    for span, text in sorted(replacements, key=lambda each: each[0].start, reverse=True):
        if span.end <= untouched:
            data = data[: span.start] + text.encode(errors="surrogateescape") + data[span.end :]
            untouched = span.start
    return data.decode(errors="surrogateescape")


def without_each(alternatives: Sequence[Node]) -> Iterator[Mutation]:
    """Yield a mutation for each alternative, which gives way to a copy of its neighbour."""
    alternatives = [node for node in alternatives if not node.is_extra]
    if len(alternatives) > 1:
        for at, node in enumerate(alternatives):
            yield Mutation.of(node, source_of(alternatives[at - 1]))
