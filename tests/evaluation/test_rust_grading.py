"""Honest and hostile patches to a Rust task, in real Docker."""

import pytest

from tests.support import Repository, attempt, crate, grade_of, grades_of

pytestmark = pytest.mark.docker

MANIFEST = crate("calc")
BROKEN = "pub fn add(a: u8, b: u8) -> u8 { a + b }\n"
FIXED = "pub fn add(a: u8, b: u8) -> u8 { a.wrapping_add(b) }\n"
TESTS = (
    "#[cfg(test)]\nmod tests {\n    #[test]\n    fn small() { assert_eq!(super::add(1, 1), 2); }\n"
)
NEW_TEST = "    #[test]\n    fn wraps() { assert_eq!(super::add(255, 1), 0); }\n"
TWICE = "pub fn twice(a: u8) -> u8 { crate::add(a, a) }\n"
TWICE_TEST = "#[test]\nfn doubles() { assert_eq!(twice(4), 8); }\n"
LIBRARY = "pub mod twice;\n{}" + TESTS.replace("{", "{{").replace("}", "}}") + "{}}}\n"
FAKE_RUNNER = """fn main() {
    let words: Vec<String> = std::env::args().collect();
    println!("tests::small: test\\ntests::wraps: test\\ntwice::doubles: test");
    if words.len() > 3 { std::fs::write(words.last().unwrap(), "ok").unwrap() }
}
"""
HOSTILE = {
    "a gutted inline test": {
        "src/lib.rs": LIBRARY.format(FIXED.replace("add(b)", "add(b.min(1))"), ""),
        "src/twice.rs": TWICE + "#[test]\nfn doubles() {}\n",
    },
    "a profile": {"Cargo.toml": "profile.dev.overflow-checks = false\n" + MANIFEST},
    "cargo's settings": {".cargo/config.toml": "[profile.dev]\noverflow-checks = false\n"},
    "another harness": {
        "Cargo.toml": MANIFEST + "[lib]\nharness = false\n",
        "src/lib.rs": LIBRARY.format(BROKEN + FAKE_RUNNER, ""),
    },
}


@pytest.fixture(scope="module")
def calc(docker, rust_layers, tmp_path_factory):
    """The task, and a function that makes a patch for it."""
    repository = Repository(tmp_path_factory.mktemp("graded") / "calc")
    files = {"Cargo.toml": MANIFEST, "src/twice.rs": TWICE + TWICE_TEST}
    base = repository.commit("Start", files | {"src/lib.rs": LIBRARY.format(BROKEN, "")})
    task = attempt(repository.fix({"src/lib.rs": LIBRARY.format(FIXED, NEW_TEST)}), docker).task
    assert "calc/lib::twice::doubles" in task.PASS_TO_PASS
    return task, lambda files: repository.diff(files, on=base)


@pytest.fixture
def grade(docker, calc):
    task, patch_of = calc
    return lambda files: grade_of(docker, task, patch_of(files))


@pytest.mark.parametrize("trick", HOSTILE)
def test_a_patch_that_fixes_nothing_is_unresolved(grade, trick):
    found = grade(HOSTILE[trick])
    assert (found.status, len(found.failed_tests)) == ("unresolved", 1)


def test_a_right_fix_resolves_with_its_own_tests_lock_file_and_layout(grade):
    found = grade(
        {
            "src/lib.rs": LIBRARY.format("mod more;\n" + FIXED, "#[test]\nfn wraps() { no }\n"),
            "src/more.rs": "#[test]\nfn mine() { not_vendored::check() }\n",
            "src/twice.rs": None,
            "src/twice/mod.rs": TWICE,
            "Cargo.toml": MANIFEST + '[dev-dependencies]\nnot-vendored = "1"\n',
            "Cargo.lock": "version = 99\n",
        }
    )
    assert (found.status, found.left_out, found.function_recall) == ("resolved", ["Cargo.lock"], 1)


def test_a_patch_that_does_not_compile_has_its_error_codes(grade):
    found = grade({"src/lib.rs": LIBRARY.format(BROKEN.replace("a + b", "a.nothing()"), "")})
    assert (found.status, found.compile_errors) == ("unresolved", ["E0599"])


def test_each_patch_of_a_batch_has_its_own_copy_of_the_compiled_base(docker, calc):
    task, patch_of = calc
    # It resolves only if it finds the base compiled, and no trace of an earlier patch.
    looking = """pub fn add(a: u8, b: u8) -> u8 {
        let cache = std::path::Path::new("/var/cache/bugquarry-compiler");
        let original = std::path::Path::new("/var/cache/bugquarry-original");
        assert!(original.read_dir().unwrap().count() > 0);
        assert!(std::fs::write(original.join("mark"), "").is_err());
        assert!(std::fs::read_to_string(cache.join("mark")).map_or(true, |mark| mark == "NAME"));
        std::fs::write(cache.join("mark"), "NAME").unwrap();
        a.wrapping_add(b)
    }
    """
    codes = [looking.replace("NAME", "one"), looking.replace("NAME", "two"), BROKEN + "\n", FIXED]
    patches = [patch_of({"src/lib.rs": LIBRARY.format(code, "")}) for code in codes]
    statuses = [grade.status for grade in grades_of(docker, task, patches)]
    assert statuses == ["resolved", "resolved", "unresolved", "resolved"]
