"""Undoing what a patch did to the tests inside source files, and to the way that they are built."""

import re
import sys
from collections.abc import Collection
from contextlib import suppress

from envbuilder.languages.rust.in_image.outline import Item, parse
from envbuilder.languages.rust.in_image.transplant import ended, graft_of, transplant

if sys.version_info >= (3, 11):
    import tomllib
else:
    from pip._vendor import tomli as tomllib

STEERING = re.compile(r"(^|/)(\.cargo(/.*)?|rust-toolchain(\.toml)?|Cargo\.lock)$")
_TEST_PROFILE = re.compile(r"profile\.(dev|test)(\.|$)")


def may_hold_tests(path: str) -> bool:
    return path.endswith(".rs") or path.rpartition("/")[2] == "Cargo.toml"


def restored(path: str, base: str, patched: str) -> str:
    """The patch's code with the base's tests."""
    original, is_manifest = parse(path, ended(base)), path.endswith(".toml")
    text = transplant(path, patched, graft_of(original, original, docs=not is_manifest))
    with suppress(ValueError, AttributeError, TypeError):  # Cargo will say what is wrong.
        if is_manifest and _test_settings(text) != _test_settings(base):
            text = _with_profiles(text, original)
            if _test_settings(text) != _test_settings(base):
                return base
    return text


def without_namesakes(path: str, reference: str, patched: str, graded: Collection[str]) -> str:
    """Return `patched` without those of the patch's own tests that have a graded test's name.

    In a new file or module, such a test could otherwise answer to the graded test's id.
    """
    names = {step for test in graded for step in test.split("::")[1:][-2:]} - {"tests", "test"}
    known = {tuple(item.key for item in chain) for chain in parse(path, reference).walk()}
    root = parse(path, patched)
    for chain in list(root.walk()):
        *above, item = chain
        if item.runs_as_test:
            is_namesake = item.name in names
        elif item.kind == "macro_invocation" and any(each.is_test for each in chain):
            is_namesake = not names.isdisjoint(re.findall(r"\w+", item.body))
        else:
            continue
        if is_namesake and tuple(each.key for each in chain) not in known:
            scope = above[-1] if above else root
            scope.children = [each for each in scope.children if each is not item]
    return root.text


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


def _with_profiles(manifest: str, original: Item) -> str:
    """Return a manifest with the original's tables for the profiles that tests are built with."""
    tables = parse("Cargo.toml", ended(manifest)).children
    kept = [table for table in tables if not _TEST_PROFILE.match(table.name)]
    kept += [table for table in original.children if _TEST_PROFILE.match(table.name)]
    return "".join(table.text for table in kept)


def _test_settings(manifest: str) -> list[object]:
    """A profile can switch overflow checks off, and `harness` can replace the test runner."""
    table = tomllib.loads(manifest)
    targets = [table.get("lib", {}), *table.get("bin", [])]
    return [
        *(table.get("profile", {}).get(name) for name in ("dev", "test")),
        table.get("test"),
        [target.get("name") for target in targets if target.get("harness") is False],
    ]
