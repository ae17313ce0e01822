import pytest

from envbuilder.languages.rust.autofix import autofix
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
