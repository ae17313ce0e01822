"""Patches that move a Rust task's code, or change what it is built from, in real Docker."""

import pytest

from tests.support import Repository, attempt, crate, grade_of, shell

pytestmark = [pytest.mark.docker, pytest.mark.slow]

DOC = "/// ```\n/// assert_eq!(tally::share(8, 2), 4);\n/// ```\n"
NEW_DOC = "/// ```\n/// assert_eq!(tally::share(1, 0), 0);\n/// ```\n"
SHARE = "pub fn share(total: u32, people: u32) -> u32 { divide(total, people) }\n"
BROKEN = "fn divide(a: u32, b: u32) -> u32 { a / b }\n"
FIXED = "fn divide(a: u32, b: u32) -> u32 { a.checked_div(b).unwrap_or(0) }\n"
LABEL = """
use std::collections::BTreeSet;
use std::fmt::Write;
struct Label { text: String }
fn label(n: u32) -> Label {
    let mut text = String::new();
    write!(text, "{}", BTreeSet::from([n]).len()).unwrap();
    Label { text }
}
"""
DIVIDES = "#[test]\nfn divides() { assert_eq!(super::divide(six(), 2), 3); }\n"
NOBODY = (
    "#[test]\nfn nobody() { assert_eq!(divide(six(), BTreeSet::<u8>::new().len() as _), 0); }\n"
)
LABELS = '#[test]\nfn labels() { assert_eq!(one().text, "1"); }\n'
SIX = "fn six() -> u32 { 6 }\n"
ONE = "fn one() -> Label { label(1) }\n"


def module(*items, imports="use super::*;"):
    return f"#[cfg(test)]\nmod tests {{\n{imports}\n{''.join(items)}}}\n"


def library(*modules):
    return "".join(f"mod {name};\n" for name in modules) + f"pub use {modules[0]}::share;\n"


IMPORTS = "use super::{divide, label, BTreeSet, Label};"
OLD_TESTS = module(SIX, ONE, DIVIDES, LABELS, imports=IMPORTS)
BASE = {
    "Cargo.toml": crate("tally"),
    "src/lib.rs": library("sums"),
    "src/sums.rs": DOC + SHARE + BROKEN + LABEL + OLD_TESTS,
}


def renamed(text):
    return {"src/lib.rs": library("parts"), "src/sums.rs": None, "src/parts.rs": text}


RIGHT = {
    "renames the file": renamed(DOC + SHARE + FIXED + LABEL + OLD_TESTS),
    "splits the file, and adds a doctest": {
        "src/lib.rs": library("parts", "sums"),
        "src/parts.rs": DOC.replace("8, 2", "4, 1") + DOC + SHARE + FIXED + module(SIX, DIVIDES),
        "src/sums.rs": LABEL + module(ONE, LABELS),
    },
}
MISCOUNTS = FIXED.replace("unwrap_or(0)", "map_or(0, |n| n + u32::from(a == N))")
WRONG = {
    "moves and guts a test": (
        renamed(
            DOC + SHARE + MISCOUNTS.replace("N", "6") + LABEL + module("#[test]\nfn divides() {}\n")
        ),
        ["tally/lib::sums::tests::divides"],
    ),
    "moves and ignores a doctest": (
        renamed(DOC.replace("```", "```ignore", 1) + SHARE + MISCOUNTS.replace("N", "8") + LABEL),
        ["tally/doc::src/sums.rs::share"],
    ),
}


@pytest.fixture(scope="module")
def grade(docker, rust_layers, tmp_path_factory):
    repository = Repository(tmp_path_factory.mktemp("moves") / "tally")
    base = repository.commit("Start", BASE)
    tests = module(SIX, ONE, DIVIDES, NOBODY, LABELS, imports=IMPORTS)
    fix = repository.fix({"src/sums.rs": DOC + NEW_DOC + SHARE + FIXED + LABEL + tests})
    task = attempt(fix, docker).task
    assert sorted(task.FAIL_TO_PASS) == [
        "tally/doc::src/sums.rs::share[2]",
        "tally/lib::sums::tests::nobody",
    ]
    return lambda files: grade_of(docker, task, repository.diff(files, on=base))


@pytest.mark.parametrize("change", RIGHT)
def test_a_right_fix_resolves_wherever_it_moves_the_code(grade, change):
    found = grade(RIGHT[change])
    assert found.status == "resolved", found.log


@pytest.mark.parametrize("change", WRONG)
def test_moved_code_still_has_to_pass_the_tasks_own_tests(grade, change):
    files, failing = WRONG[change]
    found = grade(files)
    assert (found.status, found.failed_tests) == ("unresolved", failing), found.log


BUILD_SCRIPT = """use std::process::Command;
fn main() {
    let out = std::env::var("OUT_DIR").unwrap();
    let object = format!("{out}/part.o");
    Command::new("cc").args(["-fPIC", "-c", "part.c", "-o", &object]).status().unwrap();
    Command::new("ar").args(["rs", &format!("{out}/libpart.a"), &object]).status().unwrap();
    println!("cargo:rustc-link-search={out}\\ncargo:rustc-link-lib=static=part");
    println!("cargo:rerun-if-env-changed=CC\\ncargo:rustc-env=MADE=old");
}
"""
BUILT_TESTS = """
#[test]
fn c_source() { assert_eq!(built::from_c(), 2); }
#[test]
fn build_script() { assert_eq!(built::MADE, "new"); }
#[test]
fn data() { assert_eq!(built::DATA, "new"); }
#[test]
fn feature() { assert!(built::WIDE); }
"""
BUILT = {
    "Cargo.toml": crate("built", tail="[features]\ndefault = []\nwide = []\n"),
    "build.rs": BUILD_SCRIPT,
    "part.c": "int part(void) { return 1; }\n",
    "src/fixtures/data.txt": "old",
    "src/lib.rs": 'extern "C" { fn part() -> i32; }\npub fn from_c() -> i32 { unsafe { part() } }\n'
    'pub const MADE: &str = env!("MADE");\npub const WIDE: bool = cfg!(feature = "wide");\n'
    'pub const DATA: &str = include_str!("fixtures/data.txt");\n',
}


@pytest.mark.usefixtures("rust_layers")
def test_every_input_of_the_build_takes_effect_though_it_looks_old(docker, tmp_path):
    repository = Repository(tmp_path / "built")
    repository.commit("Start", BUILT)
    fix = {
        "Cargo.toml": BUILT["Cargo.toml"].replace("default = []", 'default = ["wide"]'),
        "build.rs": BUILD_SCRIPT.replace("=old", "=new"),
        "part.c": BUILT["part.c"].replace("1", "2"),
        "src/fixtures/data.txt": "new",
        "tests/inputs.rs": BUILT_TESTS,
    }
    task = attempt(repository.fix(fix), docker).task
    script = """
        cargo build --quiet
        for file in part.c build.rs src/fixtures/data.txt Cargo.toml; do
            git apply --include=$file /run/bugquarry/fix
            touch -d 2001-01-01 $file
            bash /run/bugquarry/eval | grep -c ^PASSED
        done
        git checkout --quiet part.c; touch -d 2001-01-01 part.c
        bash /run/bugquarry/eval | grep ^FAILED
    """
    output = shell(docker, task.image, script, fix=task.patch, eval=task.eval_script)
    assert output.split() == ["1", "2", "3", "4", "FAILED", "built/test/inputs::c_source"]
