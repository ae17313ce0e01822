"""Extracting the inline tests of one version of a file, and putting them into another."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import TypedDict

from envbuilder.languages.rust.in_image.doc_examples import doctests_in
from envbuilder.languages.rust.in_image.item import Item
from envbuilder.languages.rust.in_image.outline import parse


class CodeItemTests(TypedDict, total=False):
    """The tests that a code item holds. If it holds none, its entry only marks a position."""

    doc: str
    inside: InlineTests


InlineTests = dict[str, str | CodeItemTests]
"""A scope's items in order, by key. A test item's entry is its text.

It holds no code of the fix, so it can travel with the hidden tests. Released test specs store it,
so its keys must stay as they are.
"""


def extract_inline_tests(scope: Item, other_version: Item, *, docs: bool) -> InlineTests:
    """Return the tests of a scope that have a place in another version of it.

    An item that is code in either version counts as code. With `docs`, a doc comment counts as a
    test where either version of it holds a doctest.
    """
    counterparts = {item.key: item for item in other_version.children}
    inline_tests: InlineTests = {}
    for item in scope.children:
        counterpart = counterparts.get(item.key)
        if item.is_test and (counterpart is None or counterpart.is_test):
            inline_tests[item.key] = item.text
        elif item.is_test or counterpart is None or counterpart.is_test:
            inline_tests[item.key] = CodeItemTests()
        else:
            inline_tests[item.key] = _tests_of_code_item(item, counterpart, docs)
    return inline_tests


def _tests_of_code_item(item: Item, counterpart: Item, docs: bool) -> CodeItemTests:
    tests = CodeItemTests()
    if docs and (doctests_in(item.doc) or doctests_in(counterpart.doc)):
        tests["doc"] = item.doc
    if item.children and counterpart.children:
        tests["inside"] = extract_inline_tests(item, counterpart, docs=docs)
    return tests


def replace_inline_tests(
    path: str, text: str, inline_tests: InlineTests, test_dependencies: Collection[str] = ()
) -> str:
    """Return a file's text with these tests in place of its own."""
    terminated = with_final_newline(text)
    root = parse(path, terminated, test_dependencies)
    _replace_in_scope(root, inline_tests)
    if terminated == text:
        return root.text
    return re.sub(r"\r?\n\Z", "", root.text)


def with_final_newline(text: str) -> str:
    """Return a text that ends its last line, so that any item can follow any other."""
    if not text or text.endswith("\n"):
        return text
    if "\r\n" in text:
        return text + "\r\n"
    return text + "\n"


def _replace_in_scope(scope: Item, inline_tests: InlineTests) -> None:
    """Drop the scope's other tests, and put each of these after the item that it used to follow.

    A test that comes after every item that the scope still has goes to the scope's end.
    """
    items = [item for item in scope.children if not item.is_test or item.key in inline_tests]
    present = {item.key: item for item in items}
    shared = [number for number, key in enumerate(inline_tests) if key in present]
    last_shared = max(shared, default=-1)
    position = 0
    for number, (key, entry) in enumerate(inline_tests.items()):
        item = present.get(key)
        if item is not None:
            position = next(index for index, other in enumerate(items) if other is item)
            if isinstance(entry, str):
                items[position] = Item(key, body=entry)
            else:
                _replace_in_code_item(item, entry)
        elif isinstance(entry, str):
            position += 1
            if number > last_shared:
                position = len(items)
            items.insert(position, Item(key, body=entry))
    scope.children = items


def _replace_in_code_item(item: Item, tests: CodeItemTests) -> None:
    if "doc" in tests and doctests_in(tests["doc"]) != doctests_in(item.doc):
        item.doc = tests["doc"]
    if "inside" in tests and item.children:
        _replace_in_scope(item, tests["inside"])
