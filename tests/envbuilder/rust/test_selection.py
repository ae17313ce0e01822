import pytest

from envbuilder.languages.rust.spec import make_spec

TEST = "#[test]\nfn t() {}\n"


@pytest.mark.parametrize(
    ("path", "text", "changed", "touched"),
    [
        ("src/json.rs", "fn f() { 1 }\n" + TEST, "core/lib", ["core/lib::json::t"]),
        ("src/probes.rs", "fn helper() {}\n" + TEST, "core/lib", ["core/lib::probes::t"]),
        ("tests/other.rs", "case!(one, 1);", "core/test/all", ["core/test/all::named::one"]),
        ("tests/other.rs", "#[cfg(windows)]\n" + TEST, "core/test/all", []),
        ("tests/ui/bad.stderr", "error", "core/test/all", []),
        ("tests/good/new.rs", "fn main() {}", "core/test/all", ["core/test/all::good"]),
        ("src/snapshots/core__json__t.snap", "x", "core/lib", []),
        (
            "src/json.rs",
            "/// ```\n/// f();\n/// ```\nfn f() { 1 }\n",
            "core/doc",
            ["core/doc::src/json.rs::f"],
        ),
    ],
)
def test_a_changed_test_file_selects_its_target(fix_with, path, text, changed, touched):
    fix = fix_with({f"crates/core/{path}": text})
    assert (fix.test_spec.changed, fix.test_spec.touched) == ([changed], touched)
    assert path in fix.test_patch
    assert fix.patch.count("diff --git") == 1


@pytest.mark.parametrize("architecture", ["x86_64", "aarch64"])
def test_a_test_for_either_architecture_is_selected_with_no_flag(fix_with, architecture):
    text = f'#[cfg(target_arch = "{architecture}")]\n{TEST}'
    fix = fix_with({"crates/core/tests/other.rs": text})
    assert fix.test_spec.touched == ["core/test/all::named::t"]
    assert not any("target_arch" in cfg for cfg in make_spec(fix.split).cfgs)
