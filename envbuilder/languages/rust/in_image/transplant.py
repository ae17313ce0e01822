"""Taking the tests out of one version of a file, and putting them into another."""

import re
from collections.abc import Collection
from typing import Any

from envbuilder.languages.rust.in_image.outline import Item, parse

Graft = dict[str, Any]
"""A scope's items in order, by key: a test's text, or a code item's `doc` and `inside`.

It holds no code, so it can travel with the hidden tests.
"""

_DOC_MARK = re.compile(r"(?m)^[ \t]*(//[/!]|/\*[*!]|\*(?!/))? ?")
_FENCED = re.compile(r"(?ms)^[ \t]*(```+|~~~+)([^\n]*)\n(.*?)(?:^[ \t]*\1|\Z)")
_RUNS = re.compile(r"rust|should_panic|no_run|compile_fail|edition\d+|E\d+|test_harness")


def examples(doc: str) -> list[str]:
    """The doctests in a doc comment."""
    blocks = _FENCED.findall(_DOC_MARK.sub("", doc))
    return [
        f"{tags.strip()}\n{code}"
        for _, tags, code in blocks
        if all(_RUNS.fullmatch(tag) for tag in re.findall(r"[\w-]+", tags))
    ]


def code_blocks(doc: str) -> list[str]:
    """All that rustdoc may list as a doctest: every fenced block, and every indented line."""
    text = _DOC_MARK.sub("", doc)
    fenced = [f"{tags.strip()}\n{code}" for _, tags, code in _FENCED.findall(text)]
    return fenced + re.findall(r"(?m)^(?: {3}|\t).*\S", _FENCED.sub("", text))


def graft_of(scope: Item, other: Item | None, *, docs: bool) -> Graft:
    """The tests of `scope` that have a place in `other`, which is another version of it.

    What is code in either version counts as code. Docs count only where they hold a doctest.
    """
    twins = {item.key: item for item in other.children} if other else {}
    inline_tests: Graft = {}
    for item in scope.children:
        twin = twins.get(item.key)
        if item.is_test and (twin is None or twin.is_test):
            inline_tests[item.key] = item.text
            continue
        inline_tests[item.key] = {}
        if twin and not twin.is_test and not item.is_test:
            if docs and (examples(item.doc) or examples(twin.doc)):
                inline_tests[item.key]["doc"] = item.doc
            if item.children and twin.children:
                inline_tests[item.key]["inside"] = graft_of(item, twin, docs=docs)
    return inline_tests


def transplant(path: str, text: str, inline_tests: Graft, for_tests: Collection[str] = ()) -> str:
    """`text` with the graft's tests in place of its own."""
    root = parse(path, ended(text), for_tests)
    _place(root, inline_tests)
    return root.text if ended(text) == text else re.sub(r"\r?\n\Z", "", root.text)


def ended(text: str) -> str:
    """With a last line end, so that any item can follow any other."""
    return text + ("" if text[-1:] in ("", "\n") else "\r\n" if "\r\n" in text else "\n")


def _place(scope: Item, inline_tests: Graft) -> None:
    items = [item for item in scope.children if not item.is_test or item.key in inline_tests]
    present = {item.key: item for item in items}
    keys = list(inline_tests)
    last_shared = max((n for n, key in enumerate(keys) if key in present), default=-1)
    at = 0
    for number, key in enumerate(keys):
        entry, item = inline_tests[key], present.get(key)
        if item:
            at = next(n for n, each in enumerate(items) if each is item)
        if isinstance(entry, str):
            if item:
                items[at] = Item(key, body=entry)
            else:
                at = len(items) if number > last_shared else at + 1
                items.insert(at, Item(key, body=entry))
        elif item:
            if "doc" in entry and examples(entry["doc"]) != examples(item.doc):
                item.doc = entry["doc"]
            if "inside" in entry and item.children:
                _place(item, entry["inside"])
    scope.children = items
