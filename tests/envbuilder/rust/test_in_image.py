"""The parts of the Rust driver that need no compiler."""

import os
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuilder.languages.rust.in_image.budgeted_run import run_tests
from envbuilder.languages.rust.in_image.imports import imports_among
from envbuilder.languages.rust.in_image.moved_doctests import Carriers, doc_comments, same_examples
from envbuilder.languages.rust.in_image.moved_tests import MovedTests
from envbuilder.languages.rust.in_image.moves import CodeMoves
from envbuilder.languages.rust.in_image.outline import parse
from envbuilder.languages.rust.in_image.processes import run_process
from envbuilder.languages.rust.in_image.restoring import remove_namesakes, restore_tests
from envbuilder.languages.rust.in_image.targets import DoctestTarget, TestBinary
from envbuilder.runner.spec import TestSpec, budget_in_tests
from tests.support import crate

EXAMPLE = "/// ```\n/// f();\n/// ```\n"


@pytest.mark.parametrize(("kind", "count"), [(TestBinary, 1000), (DoctestTarget, 20)])
def test_the_same_tests_are_chosen_however_long_they_take(settings, kind, count):
    def chosen(seconds):
        target = kind.__new__(kind)
        target.names = [f"t{number:04}" for number in range(2000)]
        target.run = lambda name: {"status": "passed", "seconds": seconds}
        target.run_together = lambda names: {name: target.run(name) for name in names}
        test_spec = TestSpec(
            base_commit="",
            suites=[],
            test_timeout=30,
            touched=["a::t1999"],
            related=[f"a::{name}" for name in target.names[:30]],
            budgets={"a": budget_in_tests(settings)},
        )
        return list(run_tests(test_spec.model_dump(), "a", target).tests)

    assert chosen(0.001) == chosen(25)
    assert chosen(25)[:2] == ["a::t1999", "a::t0000"]
    assert len(chosen(25)) == pytest.approx(count, abs=1)


TIMED = """
import os, pathlib
from envbuilder.languages.rust.in_image.processes import run_process
waits = "touch started; until [ -e go ]; do sleep 0.05; done; sleep 0.5"
process = run_process(["sh", "-c", waits], pathlib.Path(), os.environ, limit=3)
print(process.status, process.seconds < 3)
"""


@pytest.mark.system
def test_a_pause_of_the_runner_does_not_count_against_a_test(tmp_path):
    runner = subprocess.Popen([sys.executable, "-c", TIMED], cwd=tmp_path, stdout=subprocess.PIPE)
    while not (tmp_path / "started").exists() and runner.poll() is None:
        time.sleep(0.05)
    time.sleep(0.2)
    runner.send_signal(signal.SIGSTOP)
    time.sleep(4)
    (tmp_path / "go").touch()
    runner.send_signal(signal.SIGCONT)
    assert runner.communicate()[0].split() == [b"0", b"True"]


def test_a_test_that_only_sleeps_still_runs_out_of_time(tmp_path):
    assert run_process(["sleep", "60"], tmp_path, os.environ, limit=0.2).status is None


def test_the_work_of_short_lived_children_counts_while_they_queue_for_one_cpu(tmp_path):
    loop = "for n in $(seq 25); do awk 'BEGIN { while (i < 400000) i++ }'; done"
    script = f"for n in $(seq 12); do ({loop}) & done; wait"
    command = ["taskset", "-c", str(min(os.sched_getaffinity(0))), "sh", "-c", script]
    before = sum(os.times()[2:4])
    seconds = run_process(command, tmp_path, os.environ).seconds
    assert seconds > 0.8 * (sum(os.times()[2:4]) - before)


def test_a_patchs_features_stay_when_its_profile_is_undone():
    base = crate("a", tail="[profile.dev]\ndebug = 1\n[features]\ndefault = []\n")
    patched = base.replace("debug = 1", "overflow-checks = false").replace("[]", '["x"]\nx = []')
    manifest = tomllib.loads(restore_tests("Cargo.toml", base, patched))
    assert manifest["features"]["default"] == ["x"]
    assert manifest["profile"] == {"dev": {"debug": 1}}


def test_a_new_module_cannot_answer_for_a_graded_test():
    patched = "mod a {\n#[cfg(test)]\nmod tests {\n#[test]\nfn t() {}\n#[test]\nfn own() {}\n}\n}\n"
    left = remove_namesakes("lib.rs", "mod a;\n", patched, ["x/lib::a::tests::t"])
    assert left == patched.replace("#[test]\nfn t() {}\n", "")


@pytest.mark.parametrize(
    ("patched", "same"),
    [
        ("/// More words.\n" + EXAMPLE + "struct A;\n", True),
        ("/// ```ignore\n/// g();\n/// ```\n" + EXAMPLE + "struct A;\n", False),
        ("///     g();\n///\n" + EXAMPLE + "struct A;\n", False),
        ('#[doc = "```\\n```"] ' + EXAMPLE + "struct A;\n", False),
        (EXAMPLE.replace("f()", "g()") + "impl A {}\n" + EXAMPLE + "struct A;\n", False),
    ],
)
def test_whatever_could_take_a_doctests_number_is_noticed(patched, same):
    before = doc_comments("a.rs", EXAMPLE + "struct A;\n")
    assert same_examples(before["a.rs::A"], doc_comments("a.rs", patched)["a.rs::A"]) == same


def test_carriers_keep_the_order_and_the_conditions_of_doc_comments():
    inner = EXAMPLE.replace("///", "//!")
    field = EXAMPLE.replace("f()", "g()")
    comments = doc_comments("a.rs", f"{inner}#[cfg(unix)]\n{EXAMPLE}struct A {{\n{field}b: u8 }}\n")
    assert {name: len(found) for name, found in comments.items()} == {"a.rs": 1, "a.rs::A": 2}
    carriers = parse("a.rs", Carriers(comments).text).children[1:]
    assert [carriers[0].children[0].doc, carriers[1].doc, carriers[2].doc] == [
        inner,
        EXAMPLE,
        field,
    ]
    assert [item.attributes for item in carriers] == [[], ["#[cfg(unix)]"], ["#[cfg(unix)]"]]


NAMES = st.sampled_from("abcd")
USE_TREES = st.recursive(
    st.sampled_from(["a", "b", "a as z", "*"]),
    lambda inner: st.tuples(NAMES, st.lists(inner, min_size=1, max_size=3)),
)


@given(USE_TREES)
def test_a_use_declaration_is_read_name_by_name(tree):
    def text(node):
        if isinstance(node, str):
            return node
        return f"{node[0]}::{{{', '.join(map(text, node[1]))}}}"

    def flat(node):
        if isinstance(node, str):
            return [node]
        return [f"{node[0]}::{rest}" for child in node[1] for rest in flat(child)]

    found = imports_among(parse("a.rs", f"pub use {text(('root', [tree]))};\n").children)
    assert [use.text for use in found] == [f"use root::{path};\n" for path in flat(tree)]


def test_tests_in_a_file_of_their_own_follow_their_module():
    code = "fn f() {}\n#[cfg(test)]\nmod tests;\n"
    moves = CodeMoves(
        "src/lib.rs",
        before={"src/lib.rs": "mod a;\n", "src/a.rs": code},
        after={"src/lib.rs": "mod b;\n", "src/b.rs": code, "src/b/tests.rs": "fn f() {}\n"},
    )
    moved = MovedTests(moves, ["a::tests::t"], Path("/checkout"))
    assert '#[path = "/checkout/src/a/tests.rs"]' in moved.relocate()["src/b.rs"]
    assert moved.new_name("a::tests::t", ["b::tests::t"]) == "b::tests::t"
