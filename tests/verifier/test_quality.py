"""Fairness flags and test strength, from real runs."""

import pytest

from tests.support import Repository, attempt_with, crate, manifest

pytestmark = pytest.mark.docker

GAP = "\n" * 8
BEFORE = f"""def add(a, b):
    return a - b
{GAP}def half(n):
    return n / 2
{GAP}def check(n):
    return n
{GAP}def unused():
    return 0
{GAP}"A remark."
"""
AFTER = (
    BEFORE.replace("a - b", "a + b\n\ndef triple(n):\n    return n * 3")
    .replace("half(n):\n    return n / 2", "half(n, floored=False):\n    return n // 2")
    .replace(
        "check(n):\n", "check(n):\n    if n < 0:\n        raise ValueError('it is below zero')\n"
    )
    .replace("return 0", "return 1\n\ndef secret():\n    return 0")
    .replace("A remark", "Another remark")
)
OLD_TESTS = "import calc, pytest\n\ndef test_old():\n    assert calc.add(1, 0) == 1\n"
NEW_TESTS = """
def test_new():
    assert calc.add(1, 2) == calc.triple(1) == calc.half(7, floored=True)
    with pytest.raises(ValueError, match="is below zero"):
        calc.check(-1)

def test_fails_on_both_sides():
    assert calc.secret()
"""


@pytest.fixture(scope="module")
def fix(tmp_path_factory):
    repository = Repository(tmp_path_factory.mktemp("quality") / "calc")
    files = {"calc/__init__.py": BEFORE, "tests/test_calc.py": OLD_TESTS, "README.md": "Old"}
    repository.commit("Start", files | {"pyproject.toml": manifest("calc")})
    tests = {"tests/test_calc.py": OLD_TESTS + NEW_TESTS}
    return repository.fix({"calc/__init__.py": AFTER, "README.md": "New"} | tests)


def test_what_only_the_fix_tells_is_flagged_and_unnoticed_hunks_count(docker, fix):
    task = attempt_with(docker, None, fix.but(problem_statement="Sums are wrong. " * 5)).task
    assert (task.flags, task.repairs) == (["asserts_new_wording"], ["needs_new_names"])
    assert task.original_statement == "Sums are wrong. " * 5
    assert "`calc.half(n, floored=False)`" in task.problem_statement
    assert task.interface == ["calc.triple(n)", "calc.half(n, floored=False)"]
    assert task.test_strength == 0.75


def test_what_the_statement_tells_is_fair_and_the_budget_bounds_the_runs(docker, fix):
    told = 'Add `triple`, give `half` a `floored` option, and let check say "Is below zero" to us.'
    result = attempt_with(docker, None, fix.but(problem_statement=told), strength_budget=1e-9)
    assert (result.task.flags, result.task.interface) == ([], [])
    assert sum(entry.step.startswith("without the hunk") for entry in result.logs) == 1
    assert result.task.test_strength in (0, 1)


@pytest.mark.system
def test_rust_names_and_hunks(docker, repository, rust_layers):
    code = f"pub struct Pot;\nimpl Pot {{\n%s}}\n{GAP}pub fn idle() -> u8 {{ %d }}\n"
    files = {"rust-toolchain.toml": '[toolchain]\nchannel = "1.85.1"\n', "Cargo.toml": crate("pot")}
    repository.commit("Start", files | {"src/lib.rs": code % ("", 0)})
    test = '#[test]\nfn brims() { assert!(Pot.fill("--to-brim")) }\n'
    methods = 'pub fn fill(&self, how: &str) -> bool { how.ends_with("to-brim") }\nfn brims() {}\n'
    fix = {"src/lib.rs": code % (methods, 1) + test, "examples/pour.rs": "fn main() {}\n"}
    task = attempt_with(docker, None, repository.fix(fix)).task
    assert task.interface == ["Pot::fill(&self, how: &str) -> bool", '"to-brim"']
    assert "no_pass_to_pass" in task.flags and task.repairs == ["needs_new_names"]
    assert task.test_strength == 0.5
