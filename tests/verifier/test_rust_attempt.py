"""Whole attempts at Rust fixes, in real Docker."""

import re

import pytest

from envbuilder.docker import recipe
from envbuilder.runner.host import run_tests
from tests.support import Repository, attempt, crate, shell

pytestmark = [pytest.mark.docker, pytest.mark.usefixtures("rust_layers")]

BROKEN, FIXED = (f"pub fn add(a: u8, b: u8) -> u8 {{ a {sign} b }}\n" for sign in "|+")
OLD_TEST = "#[test]\nfn zero() { assert_eq!(add(1, 0), 1); }\n"
NEW_TEST = "#[test]\nfn sum() { assert_eq!(add(1, 1), 2); }\n"
DOCTEST = "/// ```\n/// assert_eq!(calc::add({0}, {0}), 2 * {0});\n/// ```\n"
AWKWARD_TESTS = """
#[test]
fn aborts_before() { if add(1, 1) != 2 { std::process::abort() } }
#[test]
fn hangs_before() { while add(1, 1) != 2 { std::thread::yield_now() } }
#[test]
fn forges_before() {
    if add(1, 1) != 2 { println!("ok\\ntest result: ok. 1 passed"); std::process::exit(0) }
}
#[test]
#[should_panic]
fn overflows() { add(255, 255); }
#[test]
fn leaves_files() {
    std::fs::create_dir(std::env::temp_dir().join("made")).unwrap();
    std::fs::create_dir("made").unwrap();
}
#[test]
#[ignore]
fn ignored() { assert_eq!(add(1, 1), 2); }
#[cfg(all(feature = "wide", checked))]
#[test]
fn gated() { assert_eq!(itoa::Buffer::new().format(add(2, 2)), "4"); }
"""
MANIFEST = crate("calc", tail="[features]\nwide = []\n")


@pytest.fixture(scope="module")
def calc(docker, tmp_path_factory):
    """The fix, a doctest and an inline test are one hunk. The tests bring a dev-dependency."""
    repository = Repository(tmp_path_factory.mktemp("rust") / "calc")
    library = "#![deny(warnings)]\n" + DOCTEST.format(0)
    repository.commit("Start", {"Cargo.toml": MANIFEST, "src/lib.rs": library + BROKEN + OLD_TEST})
    files = {
        "Cargo.toml": MANIFEST + '[dev-dependencies]\nitoa = "1"\n',
        "src/lib.rs": library + DOCTEST.format(3) + FIXED + NEW_TEST + OLD_TEST,
        "tests/outer.rs": "use calc::add;\n" + NEW_TEST + AWKWARD_TESTS,
    }
    result = attempt(repository.fix(files), docker)
    assert result.task, result.candidate.reason
    return result.task, repository


def test_every_kind_of_test_has_a_result_of_its_own(calc):
    task, _ = calc
    outer = ("aborts_before", "forges_before", "gated", "hangs_before", "overflows", "sum")
    assert sorted(task.FAIL_TO_PASS) == [
        "calc/doc::src/lib.rs::add[2]",
        "calc/lib::sum",
        *(f"calc/test/outer::{name}" for name in outer),
    ]
    assert sorted(task.PASS_TO_PASS) == [
        "calc/doc::src/lib.rs::add",
        "calc/lib::zero",
        "calc/test/outer::leaves_files",
    ]
    assert (task.language, task.track) == ("rust", "rust")


def test_the_fix_holds_no_test_and_the_runner_joins_the_halves(calc, docker):
    task, repository = calc
    assert re.findall(r"(?m)^\+([^+].*\n)", task.patch) == [FIXED]
    script = "git apply /run/bugquarry/fix; bash /run/bugquarry/eval; git add -A; git write-tree"
    output = shell(docker, task.image, script, fix=task.patch, eval=task.eval_script)
    assert output.split()[-1] == repository.git("rev-parse", "HEAD^{tree}")
    assert output.count("\nPASSED calc/") == len(task.FAIL_TO_PASS + task.PASS_TO_PASS)


def test_someone_elses_fix_is_graded_though_its_file_looks_older_than_the_build(calc, docker):
    task, _ = calc
    theirs = f"fn unused() {{}}\n\n\n{FIXED}#[test]\nfn sum() {{ does_not_compile }}\n"
    script = (
        "bash /run/bugquarry/eval | grep -c ^PASSED\n"
        "cp /run/bugquarry/theirs src/lib.rs; bash /run/bugquarry/eval | grep -c ^PASSED\n"
        "sed -i 's/a + b/a | b/' src/lib.rs; touch -d 2001-01-01 src/lib.rs\n"
        "bash /run/bugquarry/eval | grep -c ^PASSED"
    )
    output = shell(docker, task.image, script, theirs=theirs, eval=task.eval_script)
    assert output.split() == ["3", "11", "3"]


def test_dependencies_are_of_the_day_and_already_compiled(calc, docker):
    task, _ = calc
    script = (
        "printf '[dev-dependencies]\\nitoa = \"1\"' >>Cargo.toml; rustc -V; cargo test -v --lib"
    )
    output = shell(docker, task.image, script)
    assert "rustc 1.85." in output
    assert "Fresh itoa v1.0.15" in output


@pytest.mark.system
def test_in_a_workspace_only_new_tests_of_a_target_that_does_not_compile_count(docker, tmp_path):
    repository = Repository(tmp_path / "workspace")
    tests = 'use app::*;\nconst TOOL: &str = env!("CARGO_BIN_EXE_my-tool");\n' + OLD_TEST
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["crates/*"]\n',
        "crates/calc/Cargo.toml": crate("calc"),
        "crates/calc/src/lib.rs": BROKEN + OLD_TEST,
        "crates/app/Cargo.toml": crate("app", tail='[dependencies]\ncalc.path = "../calc"\n'),
        "crates/app/src/lib.rs": "pub use calc::*;\n",
        "crates/app/src/bin/my-tool.rs": "fn main() {}\n",
        "crates/app/tests/api.rs": tests,
        "crates/idle/Cargo.toml": crate("idle"),
        "crates/idle/src/lib.rs": "this is never compiled",
    }
    repository.commit("Start", files)
    fix = {
        "crates/calc/src/lib.rs": "pub const ONE: u8 = 1;\n" + BROKEN + OLD_TEST,
        "crates/app/tests/api.rs": tests + "#[test]\nfn one() { assert_eq!(ONE, 1); }\n",
    }
    task = attempt(repository.fix(fix), docker).task
    assert (task.FAIL_TO_PASS, task.failure_kind) == (["app/test/api::one"], "compile")
    assert task.PASS_TO_PASS == ["app/test/api::zero", "calc/lib::zero"]
    before = run_tests(docker, task.image, task.eval_script)
    assert "cannot find value `ONE`" in before.log


@pytest.mark.system
def test_a_published_copy_of_the_project_is_older_and_in_the_tasks_layer_alone(docker, tmp_path):
    """serde_json depends on a crate called itoa, whose 1.0.15 came out on the day of this fix."""
    repository = Repository(tmp_path / "copied", day="2025-03-01")
    manifest = crate("itoa", tail='[dev-dependencies]\nserde_json = "1"\n')
    repository.commit("Start", {"Cargo.toml": manifest, "src/lib.rs": BROKEN + OLD_TEST})
    repository.moment = repository.moment.replace(day=9)
    task = attempt(repository.fix({"src/lib.rs": FIXED + OLD_TEST + NEW_TEST}), docker).task
    script = "find /opt/vendor /opt/target -maxdepth 3 -name '*itoa-*' -o -name 'libserde_json-*'"
    assert "/opt/vendor/itoa-1.0.14\n" in shell(docker, task.image, script)
    shared = recipe.parse(task.dockerfile).prefixes()[-2].tag()
    assert shell(docker, shared, script) == ""


@pytest.mark.system
def test_a_dependency_may_be_patched_to_use_the_project(docker, tmp_path):
    """crc32fast is built on a crate called cfg-if."""
    repository = Repository(tmp_path / "patched")
    tail = '[dev-dependencies]\ncrc32fast = "1"\n[patch.crates-io]\ncfg-if.path = "."\n'
    library = (
        "#[macro_export]\nmacro_rules! cfg_if { (if #[$a:meta] { $($b:item)* } $($c:tt)*) => "
        "{ $(#[$a] $b)* } }\n"
    )
    manifest = crate("cfg-if", tail).replace("0.1.0", "1.0.0")
    repository.commit("Start", {"Cargo.toml": manifest, "src/lib.rs": library + BROKEN + OLD_TEST})
    result = attempt(repository.fix({"src/lib.rs": library + FIXED + OLD_TEST + NEW_TEST}), docker)
    assert result.task.FAIL_TO_PASS == ["cfg-if/lib::sum"]


@pytest.mark.slow
def test_a_fix_that_cannot_reuse_compiles_only_the_crates_that_are_new(docker, tmp_path):
    repository = Repository(tmp_path / "stacked")
    needs = '[features]\nwide = ["ryu"]\n[dependencies]\nitoa = "1"\n'
    manifest = crate("calc", tail=needs + 'ryu = { version = "1", optional = true }\n')
    repository.commit("Start", {"Cargo.toml": manifest, "src/lib.rs": BROKEN + OLD_TEST})
    first = attempt(repository.fix({"src/lib.rs": FIXED + OLD_TEST + NEW_TEST}), docker).task
    gated = '#[cfg(feature = "wide")]\n#[test]\nfn one() { assert_eq!(calc::ONE, 1); }\n'
    library = "pub const ONE: u8 = 1;\n" + FIXED + OLD_TEST + NEW_TEST
    second = attempt(repository.fix({"src/lib.rs": library, "tests/a.rs": gated}), docker).task
    below, above = (recipe.parse(task.dockerfile).layers for task in (first, second))
    assert above[:-2] == below[:-1]
    script = "stat -c %Y /opt/target/debug/deps/libitoa-*.rlib"
    assert shell(docker, first.image, script) == shell(docker, second.image, script)
    output = shell(docker, second.image, "cargo test -v --lib --features wide")
    assert "Fresh itoa" in output and "Fresh ryu" in output
