"""Putting a task's inline tests and doctests into the source files that a patch left."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from envbuilder.languages.rust.in_image import restoring
from envbuilder.languages.rust.in_image.transplant import transplant
from envbuilder.runner.in_image.hidden import TESTBED, clear, git, is_hidden, patched_paths


class Versions(NamedTuple):
    """Two texts of one file. A text is empty where the file does not exist."""

    reference: str
    """The base with `test_patch`. A test's id says where the test lies in this version."""
    patched: str
    """As the patch left it."""


def changed_sources(test_spec: dict[str, Any]) -> dict[str, Versions]:
    """Return the Rust files and manifests that the patch or the hidden inline tests change."""
    patched = patched_paths(test_spec["base_commit"]) if test_spec["test_patch"] else []
    sources = {}
    for name in [*test_spec["inline_tests"], *filter(restoring.may_hold_tests, patched)]:
        if name not in test_spec["inline_tests"] and is_hidden(name, test_spec, restoring.STEERING):
            continue
        reference = _in_the_base(name, test_spec["base_commit"])
        if name in test_spec["inline_tests"]:
            reference = transplant(name, reference, test_spec["inline_tests"][name])
        sources[name] = Versions(reference, read(TESTBED / name))
    return sources


def place_tests(
    test_spec: dict[str, Any], sources: dict[str, Versions], *, everywhere: bool
) -> bool:
    """Give each file its tests back, around the code that it has now. True if any file changed.

    Unless `everywhere` is set, a file with no graded test keeps the patch's own tests.
    """
    changed = False
    for name, versions in sources.items():
        other_name = _other_spelling(name)
        if not versions.reference and other_name in sources and sources[other_name].reference:
            continue  # It is dealt with under its old name.
        path = TESTBED / name
        if not path.exists() and (TESTBED / other_name).is_file():
            path = TESTBED / other_name
        before = read(path)
        after = _with_tests(name, before, versions.reference, test_spec, everywhere)
        if after != before:
            write(path, after)
            changed = True
    return changed


def read(path: Path) -> str:
    """Return a file's exact text, or nothing if it is absent."""
    return path.read_bytes().decode(errors="surrogateescape") if path.is_file() else ""


def write(path: Path, text: str) -> None:
    if not path.is_file() or path.is_symlink():
        clear(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(errors="surrogateescape"))


def _other_spelling(name: str) -> str:
    """`a.rs` and `a/mod.rs` are the same module."""
    if name.endswith("/mod.rs"):
        return name.removesuffix("/mod.rs") + ".rs"
    return name.removesuffix(".rs") + "/mod.rs"


def _with_tests(
    name: str, text: str, reference: str, test_spec: dict[str, Any], everywhere: bool
) -> str:
    graded = test_spec["only"] or []
    if text and name not in test_spec["spared"]:
        if name.endswith(".toml"):
            if base := _in_the_base(name, test_spec["base_commit"]):
                text = restoring.restored(name, base, text)
        else:
            is_due = everywhere or restoring.holds_graded(name, reference, graded)
            if is_due and name not in test_spec["inline_tests"]:
                text = restoring.restored(name, reference, text)
            text = restoring.without_namesakes(name, reference, text, graded)
    if name in test_spec["inline_tests"]:
        text = transplant(name, text, test_spec["inline_tests"][name])
    return text


def _in_the_base(name: str, commit: str) -> str:
    entry = git("--literal-pathspecs", "ls-tree", commit, "--", name).split()
    data = git("cat-file", "blob", entry[2].decode()) if entry[1:2] == [b"blob"] else b""
    return data.decode(errors="surrogateescape")
