"""Putting a task's inline tests and doctests into the source files, as a patch has left them."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from envbuilder.languages.rust.in_image import restoring
from envbuilder.languages.rust.in_image.inline_tests import replace_inline_tests
from envbuilder.languages.rust.in_image.json_types import TestSpecJson
from envbuilder.runner.in_image.hidden import TESTBED, clear, git, is_hidden, patched_paths


class SourceVersions(NamedTuple):
    """Two texts of one file. A text is empty where the file does not exist."""

    reference: str
    """The base with `test_patch`. A test's id says where the test lies in this version."""
    patched: str
    """As the patch left it."""


def changed_sources(test_spec: TestSpecJson) -> dict[str, SourceVersions]:
    """Return the Rust files and manifests that the patch or the hidden inline tests change."""
    inline_tests = test_spec["inline_tests"]
    names = list(inline_tests)
    if test_spec["test_patch"]:
        names += filter(restoring.may_hold_tests, patched_paths(test_spec["base_commit"]))
    sources = {}
    for name in names:
        if name not in inline_tests and is_hidden(name, test_spec, restoring.STEERING):
            continue
        reference = _read_at_commit(name, test_spec["base_commit"])
        if name in inline_tests:
            reference = replace_inline_tests(name, reference, inline_tests[name])
        sources[name] = SourceVersions(reference, read_source(TESTBED / name))
    return sources


def place_tests(
    test_spec: TestSpecJson, sources: dict[str, SourceVersions], *, everywhere: bool
) -> bool:
    """Put the task's tests into each file, around its present code. Return whether any changed.

    Unless `everywhere` is set, a file with no graded test keeps the patch's own tests.
    """
    changed = False
    for name, versions in sources.items():
        other_name = _other_module_file(name)
        if not versions.reference and other_name in sources and sources[other_name].reference:
            continue  # The patch renamed it, and it is dealt with under its old name.
        path = TESTBED / name
        if not path.exists() and (TESTBED / other_name).is_file():
            path = TESTBED / other_name
        original = read_source(path)
        text = original
        if text and name not in test_spec["spared"]:
            text = _undo_test_changes(name, text, versions.reference, test_spec, everywhere)
        if name in test_spec["inline_tests"]:
            text = replace_inline_tests(name, text, test_spec["inline_tests"][name])
        if text != original:
            write_source(path, text)
            changed = True
    return changed


def read_source(path: Path) -> str:
    """Return a file's exact text, or an empty string if it is absent."""
    if not path.is_file():
        return ""
    return path.read_bytes().decode(errors="surrogateescape")


def write_source(path: Path, text: str) -> None:
    """Write a file's exact text, in place of any link or folder that a patch has put there."""
    if not path.is_file() or path.is_symlink():
        clear(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(errors="surrogateescape"))


def _other_module_file(name: str) -> str:
    """Return `a/mod.rs` for `a.rs`, and the reverse. Both are the same module."""
    if name.endswith("/mod.rs"):
        return name.removesuffix("/mod.rs") + ".rs"
    return name.removesuffix(".rs") + "/mod.rs"


def _undo_test_changes(
    name: str, text: str, reference: str, test_spec: TestSpecJson, everywhere: bool
) -> str:
    """Return a patched file without those changes to its tests that could affect the grade."""
    if name.endswith(".toml"):
        base = _read_at_commit(name, test_spec["base_commit"])
        if not base:
            return text
        return restoring.restore_tests(name, base, text)
    graded = test_spec["only"] or []
    needs_restoring = everywhere or restoring.holds_graded_test(name, reference, graded)
    if needs_restoring and name not in test_spec["inline_tests"]:
        text = restoring.restore_tests(name, reference, text)
    return restoring.remove_namesakes(name, reference, text, graded)


def _read_at_commit(name: str, commit: str) -> str:
    """Return a file's text at a commit, or an empty string if it is no file there."""
    entry = git("--literal-pathspecs", "ls-tree", commit, "--", name).split()
    if entry[1:2] != [b"blob"]:
        return ""
    return git("cat-file", "blob", entry[2].decode()).decode(errors="surrogateescape")
