"""A Rust file or a Cargo manifest as a tree of items, each of them code or test.

Nothing is lost: the items' texts, joined, are the file.
"""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import tree_sitter_rust
from tree_sitter import Language, Node, Parser

from envbuilder.languages.rust.in_image.cfg import only_in_tests

MAX_DEPTH = 30
_GRAMMAR = Language(tree_sitter_rust.language())
_COMMENTS = ("line_comment", "block_comment")
_SCOPES = ("mod_item", "impl_item", "trait_item")
_MACROS = ("macro_definition", "macro_invocation")
_REST_OF_LINE = re.compile(rb"[ \t;]*(//(?![/!]).*)?\r?\n|[ \t]*;")
_TEST_ATTRIBUTE = re.compile(
    r"#\[\s*(\w+::)*(test|bench|rstest|test_case|quickcheck|proptest|\w+_test)\s*[\](]"
)
_TABLE = re.compile(
    r"(?m)(?:^[ \t]*(?:#.*)?\r?\n)*"  # The comments and blank lines above a header go with it.
    r"^[ \t]*\[\[?[ \t]*([\w-]+(?:\..*?)?)[ \t]*\]\]?[ \t]*(?:#.*)?\r?$"
)
_ENTRY = re.compile(r"(?m)^([\w-]+)[\w.-]* *=")
_TEST_TABLE = re.compile(r"(target\..*\.)?dev[-_]dependencies(\..*)?|test|bench")


@dataclass
class Item:
    """Its text is `lead`, `doc`, `body`, the children's texts and `tail`, in this order."""

    key: str
    """What makes it the same item in another version of the file."""
    kind: str = ""
    name: str = ""
    is_test: bool = False
    attributes: list[str] = field(default_factory=list)
    lead: str = ""
    doc: str = ""
    body: str = ""
    children: list[Item] = field(default_factory=list)
    tail: str = ""

    @property
    def text(self) -> str:
        inside = "".join(child.text for child in self.children)
        return f"{self.lead}{self.doc}{self.body}{inside}{self.tail}"

    @property
    def runs_as_test(self) -> bool:
        return any(map(_TEST_ATTRIBUTE.match, self.attributes))

    @property
    def is_public(self) -> bool:
        return bool(re.search(r"(?m)^\s*pub\b", self.body.partition("{")[0]))

    def walk(self, above: tuple[Item, ...] = ()) -> Iterator[tuple[Item, ...]]:
        """Every item below this one, each after those that enclose it."""
        for child in self.children:
            yield (*above, child)
            yield from child.walk((*above, child))


def path_of(chain: tuple[Item, ...]) -> list[str]:
    return [item.name for item in chain if item.name]


def parse(path: str, text: str, for_tests: Collection[str] = ()) -> Item:
    """`for_tests` names the entries of `[workspace.dependencies]` that count as tests."""
    if path.endswith(".toml"):
        return _manifest(text, for_tests)
    source = text.encode(errors="surrogateescape")
    root = Item("")
    _fill(root, syntax_tree(source).children, source, 0, len(source), 0)
    return root


def syntax_tree(source: bytes) -> Node:
    return Parser(_GRAMMAR).parse(source).root_node


def _fill(scope: Item, nodes: list[Node], source: bytes, at: int, end: int, depth: int) -> None:
    """A scope's first child is its head: its inner attributes and docs, if any."""
    nodes = [node for node in nodes if node.type not in ("{", "}", "empty_statement")]
    opening = next((n for n, node in enumerate(nodes) if not _is_preamble(node)), len(nodes))
    heading = nodes[: max((n + 1 for n in range(opening) if _is_inner(nodes[n])), default=0)]
    stop = _line_end(source, heading[-1].end_byte if heading else at) if heading or at else at
    head = _item("head", heading, source, at, stop)
    scope.children.append(head)
    scope.attributes += head.attributes
    at, waiting = stop, []
    for node in nodes[len(heading) :]:
        if node.start_byte >= at:
            waiting.append(node)
        if waiting and not _is_preamble(node):
            stop = _line_end(source, node.end_byte)
            scope.children.append(_declaration(waiting, source, at, stop, depth))
            at, waiting = stop, []
    makers = {item.name for item in scope.children if item.kind in _MACROS and item.is_test}
    for item in scope.children:
        called = item.kind == "macro_invocation" and re.search(r"(\w+)!", item.body)
        item.is_test |= bool(called and called[1] in makers)
    _keep_used_modules(scope.children)
    scope.tail = _text(source[at:end])
    _number(scope.children)


def _keep_used_modules(items: list[Item]) -> None:
    """A `mod test` with no `cfg(test)` is code after all, if code beside it uses it."""
    for module in items:
        if module.kind == "mod_item" and module.is_test and not only_in_tests(module.attributes):
            use = re.compile(rf"(?<![\w\[]){module.name}::")
            module.is_test = not any(use.search(item.body) for item in items if not item.is_test)


def _declaration(nodes: list[Node], source: bytes, start: int, stop: int, depth: int) -> Item:
    node = nodes[-1]
    if node.type == "expression_statement" and node.children:
        node = node.children[0]
    block = node.child_by_field_name("body") if node.type in _SCOPES and depth < MAX_DEPTH else None
    item = _item(node.type, nodes, source, start, block.start_byte + 1 if block else stop)
    if block:
        _fill(item, block.children, source, block.start_byte + 1, stop, depth + 1)
    named = (node.child_by_field_name(part) for part in ("name", "trait", "type"))
    words = ["".join(_text(part.text or b"").split()) for part in named if part]
    if node.type == "impl_item" and words:
        item.name = re.sub(r"<.*", "", words[-1])
    elif node.child_by_field_name("name"):
        item.name, words = words[0], words[:1]
    else:
        words = [hashlib.sha256(b"".join((node.text or b"").split())).hexdigest()[:16]]
    item.key = " ".join([node.type, *words])
    item.is_test = (
        only_in_tests(item.attributes)
        or (node.type == "function_item" and item.runs_as_test)
        or (node.type in _MACROS and 0 < item.body.count("#[test]") >= item.body.count("fn "))
        or (_is_private_tests_module(node) and any(child.is_test for child in item.children))
    )
    return item


def _item(kind: str, nodes: list[Node], source: bytes, start: int, stop: int) -> Item:
    """`doc` is the first run of doc comments, or the empty place where one would go."""
    attributes = [_text(node.text or b"") for node in nodes if node.type.endswith("attribute_item")]
    first = next((n for n, node in enumerate(nodes) if _is_doc(node)), None)
    if first is None:
        anchor = next((node.start_byte for node in nodes if node.type not in _COMMENTS), start)
        doc_start = doc_end = _line_start(source, start, anchor)
    else:
        last = next((n for n in range(first, len(nodes)) if not _is_doc(nodes[n])), len(nodes)) - 1
        doc_start = _line_start(source, start, nodes[first].start_byte)
        doc_end = min(stop, _line_end(source, nodes[last].end_byte))
    lead, doc, body = source[start:doc_start], source[doc_start:doc_end], source[doc_end:stop]
    return Item(kind, kind, "", False, attributes, _text(lead), _text(doc), _text(body))


def _manifest(text: str, for_tests: Collection[str]) -> Item:
    root = Item("", children=_sections(text, _TABLE))
    for table in root.children:
        table.is_test = bool(_TEST_TABLE.fullmatch(table.name))
        if table.name == "workspace.dependencies":
            table.children, table.body = _sections(table.body, _ENTRY), ""
            for entry in table.children:
                entry.is_test = entry.name in for_tests
            _number(table.children)
    _number(root.children)
    return root


def _sections(text: str, opening: re.Pattern[str]) -> list[Item]:
    starts = [(0, ""), *((found.start(), found[1]) for found in opening.finditer(text))]
    ends = [*(start for start, _ in starts[1:]), len(text)]
    return [
        Item(name, name=name, body=text[start:end])
        for (start, name), end in zip(starts, ends, strict=True)
    ]


def _number(items: list[Item]) -> None:
    """Tell apart items of one name. One that stands in for code under test is code as well."""
    code = {item.key for item in items if not item.is_test}
    seen: Counter[str] = Counter()
    for item in items:
        item.is_test = item.is_test and item.key not in code
        seen[item.key] += 1
        item.key += f" {seen[item.key]}"


def _is_private_tests_module(node: Node) -> bool:
    return bool(re.match(rb"mod\s+tests?\b", node.text or b""))


def _is_preamble(node: Node) -> bool:
    return node.type in (*_COMMENTS, "attribute_item", "inner_attribute_item", "shebang")


def _is_inner(node: Node) -> bool:
    return node.type in ("inner_attribute_item", "shebang") or (
        _is_doc(node) and node.child_by_field_name("inner") is not None
    )


def _is_doc(node: Node) -> bool:
    return node.type in _COMMENTS and bool(
        re.match(rb"/[/*]!|///(?!/)|/\*\*[^*/]", node.text or b"")
    )


def _line_start(source: bytes, floor: int, at: int) -> int:
    return floor + len(source[floor:at].rstrip(b" \t"))


def _line_end(source: bytes, at: int) -> int:
    rest = None if source[at - 1 : at] == b"\n" else _REST_OF_LINE.match(source, at)
    return rest.end() if rest else at


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")
