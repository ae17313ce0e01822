from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuilder.languages.rust import toolchains
from envbuilder.languages.rust.autofix import autofix
from envbuilder.languages.rust.in_image.cfg import conditions
from envbuilder.languages.rust.in_image.doctests import filter_for, read_listing
from envbuilder.languages.rust.skeleton import Skeleton, built_on, skeleton_of
from envbuilder.languages.rust.spec import make_spec, reuse
from tests.support import crate
from verifier.triage.rules import read_fix

TEST = "#[test]\nfn t() {}\n"
BASE = {
    "Cargo.toml": '[workspace]\nmembers = ["crates/*"]\nexclude = ["crates/apart"]\n',
    "crates/apart/Cargo.toml": crate("apart"),
    "crates/core/Cargo.toml": crate(
        "core",
        tail='[features]\ndefault = ["std"]\nstd = []\njson = []\nzip = []\nnightly = []\n'
        '[[test]]\nname = "all"\npath = "tests/main.rs"\n',
    ).replace("[package]", "[package]\nautotests = false"),
    "crates/core/src/lib.rs": '#[cfg(feature = "json")]\nmod json;\n#[cfg(test)]\nmod probes;\n',
    "crates/core/src/json.rs": "fn f() {}\n",
    "crates/core/src/probes.rs": "",
    "crates/core/tests/main.rs": '#[path = "other.rs"]\nmod named;\nconst UI: &str = "tests/ui/*";'
    '\n#[test]\nfn slow() {}\n#[test]\nfn good() { run("tests/good/*") }\n',
    "crates/core/tests/other.rs": "",
}
FIXED = {"crates/core/src/json.rs": "fn f() { 1 }\n"}


@pytest.fixture
def fix_with(repository, settings):
    repository.commit("Start", BASE)
    return lambda files: read_fix(repository.fix(FIXED | files), settings)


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


def test_features_and_flags_come_from_the_tests_and_from_ci(fix_with):
    gated = '#[cfg(all(extra_checks, not(feature = "std")))]\n' + TEST
    workflow = (
        "jobs:\n  test:\n    env: {RUSTFLAGS: '-Dwarnings --cfg from_ci --cfg loom'}\n"
        "    steps:\n    - run: sudo apt-get install libssl-dev gcc-arm-none-eabi\n"
        "    - {uses: some/cargo@v1, with: {command: test, args: --all-features}}\n"
    )
    files = {"crates/core/src/json.rs": "fn f() { 1 }\n" + gated}
    spec = make_spec(fix_with(files | {".github/workflows/ci.yml": workflow}).split)
    assert (spec.features, spec.other_features) == ({"core": ["json", "zip"]}, [{"core": ["json"]}])
    assert (spec.cfgs, spec.system_packages) == (["extra_checks", "from_ci"], ["libssl-dev"])
    assert (spec.workspace, spec.own, spec.wish.minor) == ("", ["core"], 85)


@pytest.mark.parametrize(
    ("files", "chosen", "nightly"),
    [
        ({}, "1.53.0", False),
        ({"rust-toolchain": "\ufeff1.45.0\r\n"}, "1.45.0", False),
        ({"rust-toolchain.toml": '[toolchain]\nchannel = "1.45"'}, "1.45.2", False),
        ({"rust-toolchain": "nightly-2020-05-01"}, "1.45.2", True),
        ({"rust-toolchain": "1.200"}, "1.60.0", False),
        ({"rust-toolchain": "1.2.0"}, "1.45.2", False),
    ],
)
def test_the_toolchain_is_the_one_asked_for_or_the_nearest_later(
    repository, files, chosen, nightly
):
    wish = toolchains.wish(repository.tree(files), "sub", date(2021, 5, 6))  # 1.52 came out.
    offered = ["1.18.0", "1.45.0", "1.45.2", "1.51.0", "1.53.0", "1.60.0", "1.99.0.dev"]
    assert (toolchains.choose(wish, offered), wish.nightly) == (chosen, nightly)


def test_a_skeleton_holds_only_what_decides_dependencies(repository):
    manifest = crate("a", tail='description = "secret"\n[dependencies]\nb = { path = "b" }\n')
    tree = repository.tree({"Cargo.toml": manifest, "b/Cargo.toml": crate("b"), "c/Cargo.toml": ""})
    skeleton = skeleton_of(tree, "", "1.60.0")
    assert list(skeleton.manifests) == ["", "b"]
    assert "secret" not in str(skeleton)


def lock(**needs):
    return "".join(
        f'[[package]]\nname = "{name}"\nversion = "1.0.0"\nsource = "registry"\n'
        f'dependencies = [\n "{needed}",\n]\n\n'
        for name, needed in needs.items()
    )


def test_all_that_is_built_on_a_copy_of_the_project_is_found():
    text = lock(a="b", b="core 1.0.0", core="libc", libc="x", other="libc")
    assert built_on(text, ["core"]) == {"a", "b", "core"}


def test_an_environment_is_borrowed_only_where_it_fits(fix_with):
    spec = make_spec(fix_with({"crates/core/src/probes.rs": TEST}).split)
    cached = spec.but(toolchain="1.84.0", wish=spec.wish._replace(minor=84))
    copying = cached.but(sides=[Skeleton(root="", manifests={}, lock=lock(core="x"))])
    assert reuse(spec, cached) and reuse(spec, copying)
    assert not reuse(spec, cached.but(toolchain="1.70.0"))
    assert not reuse(spec.but(locked=[("libc", "1.0.0")]), cached)
    assert not reuse(spec.but(features={"core": ["default", "zip"]}), cached)
    assert reuse(spec.but(features={"core": ["default", "std"]}), cached)
    assert not reuse(spec, copying.but(base_time=spec.base_time.replace(year=2026)))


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
def test_mends(fix_with, log, note):
    spec = make_spec(fix_with({"crates/core/src/probes.rs": TEST}).split).but(toolchain="1.85.0")
    mended = autofix(spec, log)
    assert note in mended[1] if note else mended is None


PREDICATES = st.recursive(
    st.sampled_from("abcd"),
    lambda inner: (
        st.tuples(st.sampled_from(["all", "any"]), st.lists(inner, max_size=3))
        | st.tuples(st.just("not"), st.lists(inner, min_size=1, max_size=1))
    ),
)


@given(PREDICATES, st.sets(st.sampled_from("abcd")))
def test_cfg_predicates_hold_as_rustc_has_it(predicate, true):
    def text(node):
        return node if isinstance(node, str) else f"{node[0]} ({', '.join(map(text, node[1]))})"

    def holds(node):
        if isinstance(node, str):
            return node in true
        return {"all": all, "any": any, "not": lambda v: not any(v)}[node[0]](map(holds, node[1]))

    found = conditions([f"#[cfg({text(predicate)})]"], true.__contains__)
    assert (found is not None) == holds(predicate)


@pytest.mark.parametrize("moved", [0, 7])
def test_doctests_keep_their_names_when_lines_move(tmp_path, moved):
    example = "/// ```\n/// x\n/// ```\n"
    (tmp_path / "lib.rs").write_text(
        f"{moved * chr(10)}impl<T> A<T> {{\n{example * 2}fn f() {{}}\n}}\n"
    )
    listing = "".join(f"lib.rs - A<T>::f (line {moved + n}): test\n" for n in (5, 2))
    found = read_listing(listing + "other.rs - g (line 112): test\n", tmp_path)
    assert list(found) == ["lib.rs::A::f", "lib.rs::A::f[2]", "other.rs"]
    for doctest in found.values():
        wanted, *skipping = filter_for(doctest, list(found.values()))
        names = [each.listed for each in found.values() if wanted in each.listed]
        assert [n for n in names if not any(word in n for word in skipping[1::2])] == [
            doctest.listed
        ]
