"""Undoing what a patch did to the tests inside source files, and to the way that they are built."""

import re
from collections.abc import Collection

from envbuilder.rust.in_image.outline import Item, parse
from envbuilder.rust.in_image.transplant import ended, graft_of, transplant

STEERING = re.compile(r"(^|/)(\.cargo(/.*)?|rust-toolchain(\.toml)?|Cargo\.lock)$")
_TEST_PROFILE = re.compile(r"profile(\W+(dev|test)\b.*)?")
_HARNESS = re.compile(r"(?m)^[ \t]*[\w.\"']*\bharness\b.*\n?")


def may_hold_tests(path: str) -> bool:
    return path.endswith(".rs") or path.rpartition("/")[2] == "Cargo.toml"


def restored(path: str, base: str, patched: str) -> str:
    """The patch's code with the base's tests."""
    original = parse(path, ended(base))
    if not path.endswith(".toml"):
        return transplant(path, patched, graft_of(original, original, docs=True))
    manifest = parse(path, ended(patched))
    if _build_settings(manifest) != _build_settings(original):
        others = [table for table in manifest.children if not _TEST_PROFILE.fullmatch(table.name)]
        manifest.children = others + [
            table for table in original.children if _TEST_PROFILE.fullmatch(table.name)
        ]
        patched = _HARNESS.sub(lambda line: line[0] * (line[0] in base), manifest.text)
    return transplant(path, patched, graft_of(original, original, docs=False))


def holds_graded(path: str, base: str, graded: Collection[str]) -> bool:
    """Other files keep the patch's tests, as an honest patch may have had to adapt them."""
    parts = [test.split("::") for test in graded]
    names, steps = {each[-1] for each in parts}, {step for each in parts for step in each[1:]}
    if any(f"/{path}".endswith(f"/{step}") for step in steps):
        return True  # A doctest's id names its file.
    return any(
        not names.isdisjoint(re.findall(r"\w+", item.text))
        or (item.kind == "mod_item" and not item.children and item.name in steps)
        for *_, item in parse(path, base).walk()
        if item.is_test
    )


def _build_settings(manifest: Item) -> list[str]:
    """A profile can switch overflow checks off, and `harness` can replace the test runner."""
    tables = [table for table in manifest.children if not table.is_test]
    profiles = [table.text.strip() for table in tables if _TEST_PROFILE.fullmatch(table.name)]
    return profiles + [line for table in tables for line in _HARNESS.findall(table.text)]
