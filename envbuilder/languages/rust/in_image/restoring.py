"""Undoing what a patch did to the inline tests, and to the settings that they are built with."""

import re
import sys
from collections.abc import Collection
from contextlib import suppress

from envbuilder.languages.rust.in_image.inline_tests import (
    extract_inline_tests,
    replace_inline_tests,
    with_final_newline,
)
from envbuilder.languages.rust.in_image.item import Item, ItemChain, keys_of, words_in
from envbuilder.languages.rust.in_image.outline import parse

if sys.version_info >= (3, 11):
    import tomllib
else:
    from pip._vendor import tomli as tomllib

STEERING = re.compile(r"(^|/)(\.cargo(/.*)?|rust-toolchain(\.toml)?|Cargo\.lock)$")
"""The files that change how tests run. The runner restores them whole."""
_TEST_PROFILE = re.compile(r"profile\.(dev|test)(\.|$)")


def may_hold_tests(path: str) -> bool:
    """Return whether a file can hold both code and tests: Rust source, or a manifest."""
    return path.endswith(".rs") or path.rpartition("/")[2] == "Cargo.toml"


def restore_tests(path: str, base: str, patched: str) -> str:
    """Return a file with the patch's code and the base's tests.

    A manifest gets the base's test settings too. If nothing less does that, it is restored whole.
    """
    is_manifest = path.endswith(".toml")
    original = parse(path, with_final_newline(base))
    base_tests = extract_inline_tests(original, original, docs=not is_manifest)
    text = replace_inline_tests(path, patched, base_tests)
    with suppress(ValueError, AttributeError, TypeError):  # Cargo reports a broken manifest.
        if is_manifest and _test_settings(text) != _test_settings(base):
            text = _restore_test_profiles(text, original)
            if _test_settings(text) != _test_settings(base):
                return base
    return text


def remove_namesakes(path: str, reference: str, patched: str, graded: Collection[str]) -> str:
    """Return a file without those of the patch's own tests that have a graded test's name.

    In a new file or module, such a test could otherwise run under the graded test's id.
    """
    names = set()
    for test_id in graded:
        _, *segments = test_id.split("::")
        names.update(segments[-2:])  # The last but one is the function, where a macro makes cases.
    names -= {"tests", "test"}
    known = {keys_of(chain) for chain in parse(path, reference).walk()}
    root = parse(path, patched)
    for chain in list(root.walk()):
        if _may_define_test(chain, names) and keys_of(chain) not in known:
            *_, parent, test = (root, *chain)
            parent.children = [child for child in parent.children if child is not test]
    return root.text


def _may_define_test(chain: ItemChain, names: set[str]) -> bool:
    """Return whether an item is a test with one of these names, or a macro that may define one."""
    item = chain[-1]
    if item.runs_as_test:
        return item.name in names
    if item.is_macro_call and any(enclosing.is_test for enclosing in chain):
        return not names.isdisjoint(words_in(item.body))
    return False


def holds_graded_test(path: str, reference: str, graded: Collection[str]) -> bool:
    """Return whether a file may hold one of the graded tests, or declare a module that does.

    Other files keep the patch's tests, as an honest patch may have had to adapt them.
    """
    test_names = set()
    segments = set()
    for test_id in graded:
        parts = test_id.split("::")
        test_names.add(parts[-1])
        segments.update(parts[1:])
    if any(f"/{path}".endswith(f"/{segment}") for segment in segments):
        return True  # A doctest's id names its file.
    for item in parse(path, reference).descendants():
        if not item.is_test:
            continue
        if not test_names.isdisjoint(words_in(item.text)):
            return True
        if item.declares_module_file and item.name in segments:
            return True
    return False


def _restore_test_profiles(manifest: str, original: Item) -> str:
    """Return a manifest with the original's tables for the profiles that tests are built with."""
    tables = parse("Cargo.toml", with_final_newline(manifest)).children
    kept = [table for table in tables if not _TEST_PROFILE.match(table.name)]
    kept += [table for table in original.children if _TEST_PROFILE.match(table.name)]
    return "".join(table.text for table in kept)


def _test_settings(manifest: str) -> list[object]:
    """Return the settings of a manifest that could change a test's result.

    A profile can switch overflow checks off, and `harness` can replace the test runner.
    """
    tables = tomllib.loads(manifest)
    profiles = tables.get("profile", {})
    targets = [tables.get("lib", {}), *tables.get("bin", [])]
    own_harness = [target.get("name") for target in targets if target.get("harness") is False]
    return [profiles.get("dev"), profiles.get("test"), tables.get("test"), own_harness]
