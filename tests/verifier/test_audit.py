"""Witnesses, repairs and strength, from real runs."""

from pathlib import Path

import pytest

from envbuilder.docker.client import DockerClient
from judges.judge import Judge
from tests.support import Repository, attempt_with, crate, grade_of, manifest
from verifier.context import WorkerContext
from verifier.tasks.auditing import audit_stored

pytestmark = pytest.mark.docker

BEFORE = """import warnings

OPEN = []

def add(a, b):
    return a - b

def fetch(hops):
    return hops

def names(items):
    return list(items)

def show(n):
    return str(n)
"""
OLD_TESTS = "import calc, pytest\n\ndef test_old():\n    assert calc.add(1, 0) == 1\n"
CHOICES = (
    BEFORE.replace("a - b", "a + b\n\ndef triple(n):\n    return n * 3")
    .replace(
        "    return hops",
        "    limit = 3\n    pause = 60\n    if hops > limit:\n"
        "        raise LookupError('gave up on the chase')\n    return min(hops, pause)",
    )
    .replace("list(items)", "sorted(items)")
)
DEMANDING_TESTS = """
def test_new():
    assert calc.add(1, 2) == calc.triple(1) == calc.fetch(3)
    assert calc.names([2, 3, 1]) == [1, 2, 3]
    with pytest.raises(LookupError, match="on the chase"):
        calc.fetch(4)
"""


def fix_to(folder, code, tests, statement, old_tests=OLD_TESTS):
    repository = Repository(folder / "calc")
    files = {"calc/__init__.py": BEFORE, "tests/test_calc.py": old_tests}
    repository.commit("Start", files | {"pyproject.toml": manifest("calc")})
    fix = repository.fix({"calc/__init__.py": code, "tests/test_calc.py": tests})
    return repository, fix.but(problem_statement=statement, statement_source="issue")


def audited(docker, fix):
    return attempt_with(docker, None, fix, strength_budget=120)


def audited_again(docker, task, fix, budget=120):
    settings = docker.settings.model_copy(update={"strength_budget": budget})
    context = WorkerContext(settings, Judge(), lambda: Path(fix.clone), DockerClient(settings))
    return audit_stored(task, context)


def added_to(task):
    return task.problem_statement.removeprefix(task.original_statement)


@pytest.fixture(scope="module")
def unaudited(docker, tmp_path_factory):
    statement = "Sums are wrong, and a fetch never ends, however many hops it has to take at all."
    tests = OLD_TESTS + DEMANDING_TESTS
    _, fix = fix_to(tmp_path_factory.mktemp("audit"), CHOICES, tests, statement)
    return attempt_with(docker, None, fix, strength_budget=0).task, fix


def test_with_no_budget_the_doubts_that_show_in_the_tests_remain(unaudited):
    task, _ = unaudited
    assert task.flags == ["asserts_new_wording", "asserts_unstated_value"]
    assert (task.repairs, task.interface) == (["needs_new_names"], ["calc.triple(n)"])
    assert (task.test_strength, task.variants_tried) == (None, 0)


def test_a_stored_task_is_told_just_what_its_witnesses_prove(docker, unaudited):
    task = audited_again(docker, *unaudited).task
    assert task.flags == []
    assert set(task.repairs) == {"asserts_new_wording", "asserts_unstated_value", "needs_new_names"}
    assert {line for line in added_to(task).splitlines() if line.startswith("- ")} == {
        "- `calc.triple(n)`",
        '- An error\'s message includes `"on the chase"`.',
        "- The error for the new case is `LookupError`.",
        "- The value for `limit` is 3.",
        "- Items that are returned or listed come in sorted order.",
    }
    assert audited_again(docker, task, unaudited[1], budget=0).task == task


def test_what_the_statement_tells_is_fair_and_the_budget_bounds_the_runs(docker, unaudited):
    task, fix = unaudited
    told = "Add `triple`. Sort names. Pause 60. After 3 hops: LookupError, 'gave up on the chase'."
    result = audited_again(docker, task.but(original_statement=told), fix, budget=1e-9)
    assert (result.task.flags, result.task.repairs, added_to(result.task)) == ([], [], "")
    assert sum(entry.step.startswith(("variant", "witness")) for entry in result.logs) == 1


def test_tests_apart_from_the_issue_and_those_that_fail_through_others_are_not_graded(
    docker, tmp_path
):
    victim = "\ndef test_nothing_is_left_open():\n    assert not calc.OPEN\n"
    new_tests = """
def test_sum():
    calc.OPEN.append(1)
    assert calc.add(1, 2) == 3
    calc.OPEN.pop()

def test_notice():
    with pytest.warns(UserWarning, match="is rather large"):
        calc.add(1000, 1)

def test_on_the_side():
    assert calc.fetch(-1) == 0
"""
    code = BEFORE.replace(
        "    return a - b",
        "    if a == 1000:\n        warnings.warn('a is rather large')\n    return a + b",
    ).replace("return hops", "return max(hops, 0)")
    statement = (
        "`add` subtracts its second argument from its first, where it ought to give the sum."
    )
    tests = OLD_TESTS + new_tests + victim
    repository, fix = fix_to(tmp_path, code, tests, statement, OLD_TESTS + victim)
    task = audited(docker, fix).task
    assert task.FAIL_TO_PASS == ["tests/test_calc.py::test_sum"]
    assert (task.flags, task.repairs) == ([], ["flaky_neighbours", "rejects_right_fix"])
    assert added_to(task) == ""
    plain = repository.diff({"calc/__init__.py": BEFORE.replace("a - b", "b + a")}, on="HEAD~")
    assert grade_of(docker, task, plain).status == "resolved"


def test_a_computed_text_is_told_and_an_untested_case_lowers_the_strength(docker, tmp_path):
    code = BEFORE.replace(
        "    return str(n)",
        "    if n is None:\n        return ''\n    text = format(n, '_')\n    return text",
    )
    tests = OLD_TESTS + "\ndef test_new():\n    assert calc.show(1234567) == '1_234_567'\n"
    statement = (
        "Long numbers are hard to read when they are shown, and nothing should show as blank."
    )
    _, fix = fix_to(tmp_path, code, tests, statement)
    result = audited(docker, fix)
    assert "- `calc.show(1234567)` equals `'1_234_567'`." in added_to(result.task)
    assert (result.task.test_strength, result.task.variants_tried) == (0.33, 3)
    (log,) = [entry.text for entry in result.logs if entry.step == "strength"]
    assert "They accept the fix with `False` for `n is None` at calc/__init__.py:15." in log
    assert "They accept the fix with `None` for `''` at calc/__init__.py:16." in log
    assert audited_again(docker, result.task, fix, budget=1e-9).task == result.task


def test_a_text_that_is_code_is_not_told(docker, tmp_path):
    query = "SELECT 2 WHERE sqlite_version() IS NOT NULL"
    run = "sqlite3.connect(':memory:').execute({!r}).fetchone()"
    code = "import sqlite3\n" + BEFORE.replace("return hops", f"return {run.format(query)}")
    test = f"\ndef test_new():\n    (n,) = {run.format(query)}\n    assert calc.fetch(1) == (n,)\n"
    statement = (
        "A fetch gives its argument back, where it ought to give the row that the store has."
    )
    _, fix = fix_to(tmp_path, code, f"import sqlite3\n{OLD_TESTS}{test}", statement)
    task = audited(docker, fix).task
    assert "SELECT" not in task.problem_statement
    assert task.flags == ["asserts_new_wording"]


@pytest.mark.system
def test_rust_witnesses_and_only_the_variants_that_compile(docker, repository, rust_layers):
    code = "pub fn fill(litres: u32) -> Result<u32, String> {\n%s}\n"
    files = {"rust-toolchain.toml": '[toolchain]\nchannel = "1.85.1"\n', "Cargo.toml": crate("pot")}
    remark = "    // It parts the two hunks.\n"
    repository.commit("Start", files | {"src/lib.rs": code % f"{remark}    Ok(litres)\n"})
    check = '    if litres > brim { return Err(format!("{litres} is over the brim")); }\n'
    body = f"    let brim = 12;\n{remark}{check}    Ok(litres)\n"
    test = '#[test]\nfn spills() { assert!(fill(13).unwrap_err().contains("over the brim")) }\n'
    task = audited(docker, repository.fix({"src/lib.rs": code % body + test})).task
    assert "The value for `brim` is 12." in task.problem_statement
    assert 'An error\'s message includes `"over the brim"`.' in task.problem_statement
    assert task.flags == ["no_pass_to_pass", "unclear_statement"]
    # Without `brim` it does not compile. Of the other three, an error for every amount passes.
    assert (task.test_strength, task.variants_tried) == (0.67, 3)
