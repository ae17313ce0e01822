"""Rust projects as people have them, in real Docker."""

import pytest

from tests.support import Repository, attempt, attempt_with, crate, shell

pytestmark = [pytest.mark.docker, pytest.mark.slow, pytest.mark.usefixtures("rust_layers")]

BUILD = """fn main() {{
    {}
    let mut code = String::new();
    for entry in std::fs::read_dir("specs").unwrap() {{
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let text = std::fs::read_to_string(&path).unwrap();
        code += &format!("#[test] fn {{name}}() {{{{ assert!({{text}}) }}}}");
    }}
    std::fs::write(std::env::var("OUT_DIR").unwrap() + "/specs.rs", code).unwrap();
}}"""
LIBRARY = """pub fn add(a: u8, b: u8) -> u8 {{ a {} b * unit::ONE }}
#[cfg(test)]
include!(concat!(env!("OUT_DIR"), "/specs.rs"));
"""
RUNS_AN_EXAMPLE = """#[test]
fn example() {
    assert!(std::process::Command::new("target/debug/examples/two").status().unwrap().success());
}
"""
ON_NIGHTLY = """fn main() {
    let rustc = std::env::var("RUSTC").unwrap();
    let version = std::process::Command::new(rustc).arg("--version").output().unwrap().stdout;
    if String::from_utf8(version).unwrap().contains("nightly") { println!("cargo:rustc-cfg=new") }
}"""


def test_generated_gated_and_compiling_tests_count_with_a_crate_from_git(
    repository, docker, tmp_path
):
    unit = Repository(tmp_path / "mirror/acme/unit", day="2025-01-01")
    unit.commit("Start", {"Cargo.toml": crate("unit"), "src/lib.rs": "pub const ONE: u8 = 1;"})
    unit.moment = unit.moment.replace(year=2026)
    unit.commit("Later", {"src/lib.rs": "pub const TWO: u8 = 2;"})
    needs = '[dependencies]\nunit = { git = "https://github.com/acme/unit.git" }\n'
    files = {"Cargo.toml": crate("calc", tail=needs), "specs/zero.txt": "add(1, 0) == 1"}
    files["examples/two.rs"] = "fn main() { assert_eq!(calc::add(1, 1), 2) }"
    repository.commit(
        "Start", files | {"build.rs": BUILD.format(""), "src/lib.rs": LIBRARY.format("|")}
    )
    fix = repository.fix(
        {
            "build.rs": BUILD.format('println!("cargo:rustc-cfg=has_sums");'),
            "src/lib.rs": LIBRARY.format("+") + "pub struct Sum;\n",
            "specs/twice.txt": "add(1, 1) == 2",
            "tests/builds.rs": "fn _takes(_: calc::Sum) {}\n",
            "tests/gated.rs": "#[cfg(has_sums)]\n#[test]\nfn exists() {}\n" + RUNS_AN_EXAMPLE,
        }
    )
    task = attempt_with(docker, None, fix, clone_url=str(tmp_path / "mirror/{owner}/{name}")).task
    assert sorted(task.FAIL_TO_PASS) == [
        "calc/lib::twice",
        "calc/test/builds::(compiles)",
        "calc/test/gated::example",
        "calc/test/gated::exists",
    ]
    assert "cfg(has_sums)" in task.interface


def test_a_bug_shows_only_on_nightly_beside_a_misspelt_cfg(repository, docker):
    library = "pub fn one() -> u8 {{ if cfg!(new) {{ {} }} else {{ 1 }} }}\n"
    dead = "#[cfg(tset)]\nmod dead { #[test] fn t() { gone() } }\n"
    files = {"Cargo.toml": crate("calc"), "rust-toolchain": "1.85.1", "build.rs": ON_NIGHTLY}
    repository.commit("Start", files | {"src/lib.rs": library.format(0)})
    test = "#[test]\nfn one() { assert_eq!(calc::one(), 1) }\n"
    fix = repository.fix({"src/lib.rs": library.format(1), "tests/one.rs": dead + test})
    assert attempt(fix, docker).task.FAIL_TO_PASS == ["calc/test/one::one"]


def test_an_old_openssl_sys_gets_an_openssl_of_its_time(repository, docker):
    needs = '[dependencies]\nopenssl-sys = "=0.9.58"\n'
    library = (
        "pub fn version() -> u64 {{ unsafe {{ openssl_sys::OpenSSL_version_num() >> {} }} }}\n"
    )
    repository.commit(
        "Start", {"Cargo.toml": crate("calc", needs), "src/lib.rs": library.format(0)}
    )
    test = "#[test]\nfn major() { assert_eq!(calc::version(), 1) }\n"
    task = attempt(
        repository.fix({"src/lib.rs": library.format(28), "tests/v.rs": test}), docker
    ).task
    assert task.FAIL_TO_PASS == ["calc/test/v::major"]
    assert "git version" in shell(docker, task.image, "git --version")
