"""Checking, by its syntax alone, that a synthesized Rust test really tests the fixed code."""

import re
from pathlib import PurePosixPath

from bugquarry.edits import Edit
from bugquarry.git import Tree
from envbuilder.languages.rust import layout
from envbuilder.languages.rust.file_tests import tests_in
from envbuilder.languages.rust.in_image.syntax import text_of
from envbuilder.languages.rust.symbols import definitions, literals, nodes_of

_READS_A_FILE = re.compile(r"include_(str|bytes)!|read_to_string|fs::read\b|File::open")


def lint_test(test: str, tree: Tree, edits: list[Edit]) -> str | None:
    """Return how a test may skip, reads the fixed source or mocks it, or `None` if it does not."""
    if _has_ignore_attribute(test):
        return "it may skip, through #[ignore]"
    source = _inspected_source(test, edits)
    if source:
        return f"it inspects source text, in {source}"
    function = _mocked_function(test, tree, edits)
    if function:
        return f"it mocks {function}, which the fix changes, with a function of its own"
    return None


def _has_ignore_attribute(test: str) -> bool:
    attributes = [text_of(node) for node in nodes_of(test) if node.type == "attribute"]
    return any("ignore" in attribute[:8] for attribute in attributes)


def _inspected_source(test: str, edits: list[Edit]) -> str | None:
    """Return a string by which a test that reads files names one of the fixed files."""
    if not _READS_A_FILE.search(test):
        return None
    fixed_files = {_folder_and_name(edit.path) for edit in edits}
    for _, text in literals(test):
        if _folder_and_name(text) in fixed_files:
            return text
    return None


def _folder_and_name(path: str) -> tuple[str, ...]:
    return PurePosixPath(path).parts[-2:]


def _mocked_function(test: str, tree: Tree, edits: list[Edit]) -> str | None:
    """Return the name of a free function that the fix changes, and that the test defines too."""
    helpers = {symbol.name for symbol in definitions(tree, "", test) if not symbol.owner}
    helpers -= {case.name.rpartition("::")[2] for case in tests_in(layout.outline(test))}
    for edit in edits:
        if not edit.path.endswith(".rs"):
            continue
        for symbol in definitions(tree, edit.path, edit.after):
            is_free_function = symbol.kind == "function" and not symbol.owner
            is_changed = not edit.added.isdisjoint(symbol.lines)
            if is_free_function and is_changed and symbol.name in helpers:
                return symbol.name
    return None
