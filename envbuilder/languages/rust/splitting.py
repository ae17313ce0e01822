"""Separating the fix from the tests where one file holds both."""

import re
from collections.abc import Collection, Iterator, Sequence

from bugquarry.config_files import Table, read_toml, table
from bugquarry.git import Tree
from bugquarry.patches import Change
from envbuilder.languages.protocols import Halves, Split
from envbuilder.languages.rust import cargo
from envbuilder.languages.rust.cargo import DEV_DEPENDENCY_TABLES, SHIPPED_DEPENDENCY_TABLES
from envbuilder.languages.rust.in_image import restoring
from envbuilder.languages.rust.in_image.inline_tests import (
    extract_inline_tests,
    replace_inline_tests,
    with_final_newline,
)
from envbuilder.languages.rust.in_image.outline import parse
from envbuilder.languages.rust.in_image.syntax import bytes_of, syntax_tree

_AUTO_DISCOVERED = re.compile(r"(^|/)(Cargo\.toml|(lib|main|build)\.rs|(bin|examples)/[^/]+)$")
_CRATES_THAT_READ_DOCS = re.compile(r"\b(clap|structopt|argh|bpaf|displaydoc|schemars)\b")


def divide(change: Change, path: str) -> Halves | None:
    """Separate the changes to a file's inline tests from those to its code.

    Return `None` if its tests did not change, or must stay with its code.
    """
    if not restoring.may_hold_tests(path):
        return None
    before: str | None = ""
    if path in change.base:
        before = _exact_text(change.base, path)
    elif _new_file_would_break_base(change, path):
        return None
    after = _exact_text(change.fix, path)
    if before is None or not after:
        return None
    test_dependencies = set()
    if path.endswith(".toml"):
        if _promotes_dev_dependency(change, path):
            return None
        test_dependencies = _new_workspace_dev_dependencies(change, path)
    halves = split_text(path, before, after, test_dependencies)
    if halves is None or halves.fixed == after:
        return None
    return halves


def split_text(
    path: str, before: str, after: str, test_dependencies: Collection[str] = ()
) -> Halves | None:
    """Return a file with only its code changed, and with only its tests changed.

    Return `None` unless the two add up to `after`, byte for byte. Doctests go with the tests if
    that works, and otherwise stay with the code.
    """
    old = parse(path, with_final_newline(before))
    new = parse(path, with_final_newline(after), test_dependencies)
    for docs in (True, False):
        old_tests = extract_inline_tests(old, new, docs=docs)
        new_tests = extract_inline_tests(new, old, docs=docs)
        only_code_changed = replace_inline_tests(path, after, old_tests, test_dependencies)
        if replace_inline_tests(path, only_code_changed, new_tests) == after:
            only_tests_changed = replace_inline_tests(path, before, new_tests)
            return Halves(only_code_changed, only_tests_changed, new_tests)
    return None


def must_be_spared(split: Split, path: str) -> bool:
    """Return whether restoring a file's tests or settings would undo some of the fix."""
    if not restoring.may_hold_tests(path):
        return bool(restoring.STEERING.search(path))
    base = _exact_text(split.change.base, path)
    fixed = _exact_text(split.change.fix, path)
    if base is None or fixed is None:
        return True
    if path in split.halves:
        fixed = split.halves[path].fixed
    return restoring.restore_tests(path, base, fixed) != fixed


def same_program(before: str, after: str, *, docs: bool = True) -> bool:
    """Return whether two texts differ only in spacing and comments.

    With `docs`, comments count in a file that uses a crate which turns them into output.
    """
    with_comments = docs and bool(_CRATES_THAT_READ_DOCS.search(after))
    return list(_tokens(before, with_comments)) == list(_tokens(after, with_comments))


def _new_file_would_break_base(change: Change, path: str) -> bool:
    """A new file that holds only tests is harmless, unless Cargo or rustc finds it by its path."""
    if _AUTO_DISCOVERED.search(path) or path in change.renames:
        return True
    stem = path.removesuffix(".rs").removesuffix("/mod")
    return f"{stem}.rs" in change.base or f"{stem}/mod.rs" in change.base


def _promotes_dev_dependency(change: Change, path: str) -> bool:
    """Return whether the fix turns a dev-dependency into an ordinary one.

    The test patch would then take from the base's tests a crate that only the fix gives back.
    """
    old = read_toml(change.base, path)
    new = read_toml(change.fix, path)
    removed = _names(old, DEV_DEPENDENCY_TABLES) - _names(new, DEV_DEPENDENCY_TABLES)
    added = _names(new, SHIPPED_DEPENDENCY_TABLES) - _names(old, SHIPPED_DEPENDENCY_TABLES)
    return bool(removed & added)


def _new_workspace_dev_dependencies(change: Change, path: str) -> set[str]:
    """Return the new entries of `[workspace.dependencies]` that only dev-dependencies refer to."""
    old = table(read_toml(change.base, path), "workspace", "dependencies")
    new = table(read_toml(change.fix, path), "workspace", "dependencies")
    for_tests = set()
    for_code = set()
    for changed_path in change.paths:
        if "Cargo.toml" in changed_path:
            manifest = read_toml(change.fix, changed_path)
            for_tests |= _names(manifest, DEV_DEPENDENCY_TABLES)
            for_code |= _names(manifest, SHIPPED_DEPENDENCY_TABLES)
    return (new.keys() - old.keys()) & (for_tests - for_code)


def _names(manifest: Table, tables: Sequence[str]) -> set[str]:
    return {name for name, _ in cargo.dependencies(manifest, tables)}


def _exact_text(tree: Tree, path: str) -> str | None:
    """Return a file's text with its own line endings, or `None` if it is absent or not UTF-8."""
    data = tree.read_bytes(path)
    if data is None:
        return None
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None


def _tokens(text: str, with_comments: bool) -> Iterator[bytes]:
    """Yield the tokens of Rust source, last first."""
    pending = [syntax_tree(text.encode(errors="replace"))]
    while pending:
        node = pending.pop()
        if node.type.endswith("comment"):
            if with_comments:
                yield bytes_of(node).strip()
        elif node.children and not node.type.endswith("literal"):
            pending += node.children
        elif node.type != "source_file":
            yield bytes_of(node)
