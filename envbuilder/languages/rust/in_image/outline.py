"""The outline of a file: a tree of items, each marked as code or as test.

Nothing is lost: the items' texts, joined, are the file.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection

from tree_sitter import Node

from envbuilder.languages.rust.in_image.cfg import only_in_tests
from envbuilder.languages.rust.in_image.item import Item, number_keys
from envbuilder.languages.rust.in_image.manifest_outline import parse_manifest
from envbuilder.languages.rust.in_image.syntax import bytes_of, syntax_tree

MAX_DEPTH = 30
_COMMENTS = ("line_comment", "block_comment")
_SCOPES = ("mod_item", "impl_item", "trait_item")
_MACROS = ("macro_definition", "macro_invocation")
_REST_OF_LINE = re.compile(rb"[ \t;]*(//(?![/!]).*)?\r?\n|[ \t]*;")
_DOC_COMMENT = re.compile(rb"/[/*]!|///(?!/)|/\*\*[^*/]")
_PRIVATE_TESTS_MODULE = re.compile(rb"mod\s+tests?\b")


def parse(path: str, text: str, test_dependencies: Collection[str] = ()) -> Item:
    """Return the outline of a Rust file or a Cargo manifest.

    `test_dependencies` names the entries of `[workspace.dependencies]` that count as tests.
    """
    if path.endswith(".toml"):
        return parse_manifest(text, test_dependencies)
    source = text.encode(errors="surrogateescape")
    root = Item("")
    _fill_scope(root, syntax_tree(source).children, source, 0, len(source), depth=0)
    return root


def _fill_scope(
    scope: Item, nodes: list[Node], source: bytes, start: int, end: int, depth: int
) -> None:
    """Add to a file, module, `impl` or trait the items in `source[start:end]`.

    The first child is always the head, which holds the inner attributes and docs, if any.
    """
    nodes = [node for node in nodes if node.type not in ("{", "}", "empty_statement")]
    head_nodes = _head_nodes(nodes)
    if head_nodes:
        position = _line_end(source, head_nodes[-1].end_byte)
    elif start > 0:
        position = _line_end(source, start)  # The rest of the opening brace's line.
    else:
        position = start
    head = _new_item("head", head_nodes, source, start, position)
    scope.children.append(head)
    scope.attributes += head.attributes

    pending = []
    for node in nodes[len(head_nodes) :]:
        if node.start_byte >= position:
            pending.append(node)
        if pending and not _is_preamble(node):
            item_end = _line_end(source, node.end_byte)
            scope.children.append(_declaration(pending, source, position, item_end, depth))
            position = item_end
            pending = []
    scope.tail = _decode(source[position:end])

    _mark_calls_of_test_macros(scope.children)
    _unmark_modules_that_code_uses(scope.children)
    number_keys(scope.children)


def _head_nodes(nodes: list[Node]) -> list[Node]:
    """Return a scope's first nodes, up to the last inner attribute or doc before any item."""
    count = 0
    for index, node in enumerate(nodes):
        if not _is_preamble(node):
            break
        if _is_inner(node):
            count = index + 1
    return nodes[:count]


def _mark_calls_of_test_macros(items: list[Item]) -> None:
    """Count the call of a macro as a test if the macro's definition counts as one."""
    test_macros = {item.name for item in items if item.kind in _MACROS and item.is_test}
    for item in items:
        if item.is_macro_call:
            called = re.search(r"(\w+)!", item.body)
            if called and called[1] in test_macros:
                item.is_test = True


def _unmark_modules_that_code_uses(items: list[Item]) -> None:
    """Count a `mod test` with no `cfg(test)` as code after all, if the code beside it uses it."""
    for module in items:
        if module.is_module and module.is_test and not only_in_tests(module.attributes):
            use = re.compile(rf"(?<![\w\[]){module.name}::")
            module.is_test = not any(use.search(item.body) for item in items if not item.is_test)


def _declaration(nodes: list[Node], source: bytes, start: int, end: int, depth: int) -> Item:
    """Return the item for the last of `nodes`. The others are its comments and attributes."""
    node = nodes[-1]
    if node.type == "expression_statement" and node.children:
        node = node.children[0]
    block = node.child_by_field_name("body")
    if block and node.type in _SCOPES and depth < MAX_DEPTH:
        after_brace = block.start_byte + 1
        item = _new_item(node.type, nodes, source, start, after_brace)
        _fill_scope(item, block.children, source, after_brace, end, depth + 1)
    else:
        item = _new_item(node.type, nodes, source, start, end)
    _set_name_and_key(item, node)
    item.is_test = _belongs_to_tests(item, node)
    return item


def _set_name_and_key(item: Item, node: Node) -> None:
    """An `impl` is known by its trait and type, and an item with no name by a hash of its code."""
    names = []
    for field in ("name", "trait", "type"):
        child = node.child_by_field_name(field)
        if child:
            names.append("".join(_decode(bytes_of(child)).split()))
    if node.type == "impl_item" and names:
        item.name = re.sub(r"<.*", "", names[-1])
        identity = " ".join(names)
    elif node.child_by_field_name("name"):
        item.name = names[0]
        identity = item.name
    else:
        code = b"".join(bytes_of(node).split())
        identity = hashlib.sha256(code).hexdigest()[:16]
    item.key = f"{node.type} {identity}"


def _belongs_to_tests(item: Item, node: Node) -> bool:
    if only_in_tests(item.attributes):
        return True
    if node.type == "function_item" and item.runs_as_test:
        return True
    if node.type in _MACROS:
        tests = item.body.count("#[test]")
        if tests > 0 and tests >= item.body.count("fn "):
            return True
    if _PRIVATE_TESTS_MODULE.match(bytes_of(node)):
        return any(child.is_test for child in item.children)
    return False


def _new_item(kind: str, nodes: list[Node], source: bytes, start: int, end: int) -> Item:
    doc_start, doc_end = _doc_range(nodes, source, start, end)
    attributes = [node for node in nodes if node.type.endswith("attribute_item")]
    return Item(
        key=kind,
        kind=kind,
        attributes=[_decode(bytes_of(attribute)) for attribute in attributes],
        lead=_decode(source[start:doc_start]),
        doc=_decode(source[doc_start:doc_end]),
        body=_decode(source[doc_end:end]),
    )


def _doc_range(nodes: list[Node], source: bytes, start: int, end: int) -> tuple[int, int]:
    """Return the bytes of an item's first run of doc comments, or the place where one would go."""
    docs: list[Node] = []
    for node in nodes:
        if _is_doc(node):
            docs.append(node)
        elif docs:
            break
    if docs:
        doc_start = _line_start(source, start, docs[0].start_byte)
        return doc_start, min(end, _line_end(source, docs[-1].end_byte))
    code_start = next((node.start_byte for node in nodes if node.type not in _COMMENTS), start)
    place = _line_start(source, start, code_start)
    return place, place


def _is_preamble(node: Node) -> bool:
    """Return whether a node is a comment or an attribute, and so no item of its own."""
    return node.type in (*_COMMENTS, "attribute_item", "inner_attribute_item", "shebang")


def _is_inner(node: Node) -> bool:
    """Return whether a comment or an attribute applies to its scope, and not to the next item."""
    if node.type in ("inner_attribute_item", "shebang"):
        return True
    return _is_doc(node) and node.child_by_field_name("inner") is not None


def _is_doc(node: Node) -> bool:
    return node.type in _COMMENTS and bool(_DOC_COMMENT.match(bytes_of(node)))


def _line_start(source: bytes, floor: int, position: int) -> int:
    """Move a position back over the indentation, but not past `floor`."""
    return floor + len(source[floor:position].rstrip(b" \t"))


def _line_end(source: bytes, position: int) -> int:
    """Move a position past a semicolon, a trailing comment and the line's end, if they follow."""
    if source[position - 1 : position] == b"\n":
        return position
    rest = _REST_OF_LINE.match(source, position)
    return rest.end() if rest else position


def _decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")
