"""Parting the fix from the tests where one file holds both."""

import re
from collections.abc import Collection, Iterator, Sequence

from tree_sitter import Node

from bugquarry import config_files
from bugquarry.git import Tree
from bugquarry.patches import Change
from envbuilder.languages.protocols import Halves, Split
from envbuilder.languages.rust import cargo
from envbuilder.languages.rust.in_image import restoring
from envbuilder.languages.rust.in_image.outline import parse, syntax_tree
from envbuilder.languages.rust.in_image.transplant import ended, graft_of, transplant

_DEV = [name for name in cargo.DEPENDENCY_TABLES if name.startswith("dev")]
_NOT_DEV = [name for name in cargo.DEPENDENCY_TABLES if name not in _DEV]
_FOUND_UNASKED = re.compile(r"(^|/)(Cargo\.toml|(lib|main|build)\.rs|(bin|examples)/[^/]+)$")
_DOCS_BECOME_OUTPUT = re.compile(r"\b(clap|structopt|argh|bpaf|displaydoc|schemars)\b")


def divide(change: Change, path: str) -> Halves | None:
    """`None` where the file's tests did not change, or must stay with its code."""
    if not restoring.may_hold_tests(path):
        return None
    is_manifest = path.endswith(".toml")
    if path not in change.base and _would_break_the_base(change, path):
        return None
    before = _exact_text(change.base, path) if path in change.base else ""
    after = _exact_text(change.fix, path)
    if before is None or not after or (is_manifest and _promotes_a_dependency(change, path)):
        return None
    halves = halve(path, before, after, _for_tests_only(change, path) if is_manifest else ())
    return halves if halves and halves.fixed != after else None


def halve(path: str, before: str, after: str, for_tests: Collection[str] = ()) -> Halves | None:
    """`None` where the halves would not give `after` to the byte."""
    old, new = parse(path, ended(before)), parse(path, ended(after), for_tests)
    for docs in (True, False):
        inline_tests = graft_of(new, old, docs=docs)
        fixed = transplant(path, after, graft_of(old, new, docs=docs), for_tests)
        if transplant(path, fixed, inline_tests) == after:
            return Halves(fixed, transplant(path, before, inline_tests), inline_tests)
    return None


def must_be_spared(split: Split, path: str) -> bool:
    """Whether the runner, in restoring the tests and their settings, would undo some of the fix."""
    if not restoring.may_hold_tests(path):
        return bool(restoring.STEERING.search(path))
    base, fix = (_exact_text(tree, path) for tree in (split.change.base, split.change.fix))
    if base is None or fix is None:
        return True
    fixed = split.halves[path].fixed if path in split.halves else fix
    return restoring.restored(path, base, fixed) != fixed


def _would_break_the_base(change: Change, path: str) -> bool:
    """A new file that holds only tests is harmless, unless Cargo or rustc finds it unasked."""
    stem = path.removesuffix(".rs").removesuffix("/mod")
    rivals = (f"{stem}.rs", f"{stem}/mod.rs")
    found_unasked = _FOUND_UNASKED.search(path) or any(rival in change.base for rival in rivals)
    return bool(found_unasked) or path in change.renames


def _promotes_a_dependency(change: Change, path: str) -> bool:
    """The base's tests would lose a dev-dependency that only the fix gives back."""
    old, new = (config_files.read_toml(tree, path) for tree in (change.base, change.fix))
    gone = _names(old, _DEV) - _names(new, _DEV) - _names(old, _NOT_DEV)
    return bool(gone & _names(new, _NOT_DEV))


def _for_tests_only(change: Change, path: str) -> set[str]:
    """The new entries of `[workspace.dependencies]` that only dev-dependencies refer to."""
    old, new = (
        config_files.table(config_files.read_toml(tree, path), "workspace", "dependencies")
        for tree in (change.base, change.fix)
    )
    changed = [
        config_files.read_toml(change.fix, path) for path in change.paths if "Cargo.toml" in path
    ]
    dev, other = ({n for each in changed for n in _names(each, kind)} for kind in (_DEV, _NOT_DEV))
    return (new.keys() - old.keys()) & dev - other


def _names(manifest: config_files.Table, tables: Sequence[str]) -> set[str]:
    return {name for name, _ in cargo.dependencies(manifest, tables)}


def _exact_text(tree: Tree, path: str) -> str | None:
    data = tree.read_bytes(path)
    try:
        return None if data is None else data.decode()
    except UnicodeDecodeError:
        return None


def same_program(before: str, after: str, *, docs: bool = True) -> bool:
    comments = docs and bool(_DOCS_BECOME_OUTPUT.search(after))
    return list(_tokens(before, comments)) == list(_tokens(after, comments))


def _tokens(text: str, comments: bool) -> Iterator[bytes | None]:
    waiting: list[Node] = [syntax_tree(text.encode(errors="replace"))]
    while waiting:
        node = waiting.pop()
        if node.type.endswith("comment"):
            yield from [(node.text or b"").strip()] if comments else []
        elif node.children and not node.type.endswith("literal"):
            waiting += node.children
        elif node.type != "source_file":
            yield node.text
