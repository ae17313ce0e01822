"""Undoing what a patch did to the tests inside source files, and to the way that they are built."""

import re
import sys
from collections.abc import Collection
from contextlib import suppress

from envbuilder.rust.in_image.outline import parse
from envbuilder.rust.in_image.transplant import ended, graft_of, transplant

if sys.version_info >= (3, 11):
    import tomllib
else:
    from pip._vendor import tomli as tomllib

STEERING = re.compile(r"(^|/)(\.cargo(/.*)?|rust-toolchain(\.toml)?|Cargo\.lock)$")


def may_hold_tests(path: str) -> bool:
    return path.endswith(".rs") or path.rpartition("/")[2] == "Cargo.toml"


def restored(path: str, base: str, patched: str) -> str:
    """The patch's code with the base's tests."""
    original, is_manifest = parse(path, ended(base)), path.endswith(".toml")
    text = transplant(path, patched, graft_of(original, original, docs=not is_manifest))
    with suppress(ValueError, AttributeError, TypeError):  # Cargo will say what is wrong.
        if is_manifest and _test_settings(text) != _test_settings(base):
            return base
    return text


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


def _test_settings(manifest: str) -> list[object]:
    """A profile can switch overflow checks off, and `harness` can replace the test runner."""
    table = tomllib.loads(manifest)
    targets = [table.get("lib", {}), *table.get("bin", [])]
    return [
        *(table.get("profile", {}).get(name) for name in ("dev", "test")),
        table.get("test"),
        [target.get("name") for target in targets if target.get("harness") is False],
    ]
