"""What a Rust project ships is part of the fix, and a patch's changes to it are never undone."""

import pytest

from envbuilder.runner.in_image.hidden import is_hidden
from tests.support import crate
from verifier.triage.rules import read_fix

TEST = "#[test]\nfn t() {}\n"
CODE = "pub fn f() -> u8 { OLD }\n"
WORKSPACE = '[workspace]\nmembers = ["crates/*"]\n'
PUBLISHED = 'description = "Helps"\n'


def library(text, path):
    return {"src/lib.rs": text, path: CODE}


def helper(folder, root="", own=""):
    return {
        "Cargo.toml": crate("a", tail=root),
        f"{folder}/Cargo.toml": crate("helper", tail=own),
        f"{folder}/src/lib.rs": CODE,
    }


SHIPPED = {
    "a module called test": library("pub mod test;\n", "src/test.rs"),
    "a folder called testing": library("pub mod testing;\n", "src/testing/mod.rs"),
    "a folder called tests": library("pub mod tests;\n", "src/tests/mod.rs"),
    "a folder called fixtures": library("pub mod fixtures;\n", "src/fixtures/mod.rs"),
    "a module behind a feature": library(
        '#[cfg(any(test, feature = "x"))]\npub mod fixtures;\n', "src/fixtures/mod.rs"
    ),
    "a private module that is re-exported": {
        "src/lib.rs": f"pub use test::f;\nmod test {{\n{CODE}{TEST}}}\n"
    },
    "included data": library('const A: &str = include_str!("../tests/a.txt");\n', "tests/a.txt"),
    "included code": library(
        'include!(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/a.rs"));\n', "fixtures/a.rs"
    ),
    "compiled C": {"build.rs": 'fn main() { cc("testdata/a.c") }\n', "testdata/a.c": CODE},
    "a crate called test-utils": helper("crates/test-utils", WORKSPACE),
    "a published crate": helper("crates/fixtures", WORKSPACE, PUBLISHED),
    "a dependency": helper("tests/helper", '[dependencies]\nhelper.path = "tests/helper"\n'),
}
FOR_TESTS = {
    "a module under cfg(test)": library("#[cfg(test)]\nmod testing;\n", "src/testing/mod.rs"),
    "data that a test includes": library(
        '#[test]\nfn t() { include_str!("fixtures/a.txt"); }\n', "src/fixtures/a.txt"
    ),
    "a private crate": helper("crates/fixtures", WORKSPACE, PUBLISHED + "publish = false\n"),
    "a dev-dependency": helper(
        "tests/helper", '[dev-dependencies]\nhelper.path = "tests/helper"\n'
    ),
}
BASE = {"Cargo.toml": crate("a"), "src/lib.rs": "", "src/main.rs": "fn main() {}\n"}
FIX = {"src/main.rs": "fn main() { run() }\n", "tests/t.rs": TEST}


def fix_that_changes(files, repository, settings):
    repository.commit("Base", BASE | files)
    changed = {path: text.replace("OLD", "NEW") for path, text in files.items()}
    return read_fix(repository.fix(changed | FIX), settings)


@pytest.mark.parametrize("kind", SHIPPED)
def test_shipped_code_is_in_the_patch(repository, settings, kind):
    fix = fix_that_changes(SHIPPED[kind], repository, settings)
    assert "NEW" in fix.patch
    assert "NEW" not in fix.test_patch


@pytest.mark.parametrize("kind", FOR_TESTS)
def test_what_only_tests_use_is_in_the_test_patch(repository, settings, kind):
    fix = fix_that_changes(FOR_TESTS[kind], repository, settings)
    assert "NEW" in fix.test_patch
    assert "NEW" not in fix.patch


@pytest.mark.parametrize("kind", SHIPPED)
def test_a_patch_may_change_shipped_code_that_the_real_fix_leaves(repository, settings, kind):
    repository.commit("Base", BASE | SHIPPED[kind])
    fix = read_fix(repository.fix(FIX), settings)
    test_spec = fix.test_spec.model_dump()
    hidden = [p for p in [*SHIPPED[kind], *FIX] if is_hidden(p, test_spec, fix.language.steering)]
    assert hidden == ["tests/t.rs"]
