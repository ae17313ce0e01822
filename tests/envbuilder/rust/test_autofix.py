import pytest

from envbuilder.languages.rust.autofix import autofix, on_nightly
from envbuilder.languages.rust.spec import make_spec

TEST = "#[test]\nfn t() {}\n"


@pytest.mark.parametrize(
    ("log", "note"),
    [
        ("failed to run custom build command for `openssl-sys v0.9`", "libssl-dev"),
        ("error[E0554]: `#![feature]` may not be used", "nightly"),
        ("package `x` requires rustc 1.88 or newer", "Rust 1.88"),
        ("no such test is compiled with these features", "core: default, json, std, zip"),
        ("assertion failed: a == b", None),
    ],
)
def test_a_failure_gets_the_autofix_for_it(fix_with, log, note):
    spec = make_spec(fix_with({"crates/core/src/probes.rs": TEST}).split).but(toolchain="1.85.0")
    fixed = autofix(spec, log)
    if note:
        assert note in fixed[1]
    else:
        assert fixed is None


def test_tests_that_fail_with_cis_features_are_tried_with_their_own(fix_with):
    spec = make_spec(fix_with({"crates/core/src/probes.rs": TEST}).split).but(
        features={"core": ["default", "json", "zip"]}, fallback_features=[{"core": ["default"]}]
    )
    fewer, _ = autofix(spec, "panicked: two providers are installed")
    assert fewer.features == {"core": ["default"]}


def test_a_ui_suite_for_nightly_is_run_there_when_only_its_data_changes(repository, fix_with):
    suite = '#[rustversion::attr(not(nightly), ignore)]\n#[test]\nfn ui() { run("tests/ui/*") }'
    repository.commit("Add a suite", {"crates/core/tests/main.rs": suite})
    split = fix_with({"crates/core/tests/ui/a.stderr": "error\n"}).split
    [(nightly, _)] = on_nightly(make_spec(split), split)
    assert nightly.toolchain_request.nightly
