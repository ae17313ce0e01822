"""Tasks, replies, data sets and rates. None of this needs Wine or torch."""

import json
import shutil
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bugquarry.errors import InputError
from warehouse import spool
from warehouse.database import open_warehouse
from winbench.answers import code_in, prompt_for, reply_with, without_tests_and_allows
from winbench.collecting import select_clean
from winbench.dataset import Solution, read_solutions, write_dataset
from winbench.general import read_general
from winbench.running import SolutionResult
from winbench.samples import sample_of
from winbench.scoring import scores
from winbench.signatures import Signatures
from winbench.tasks import BUILT_IN, load_tasks

TASKS = {task.name: task for task in load_tasks()}
TRAINED, HELD = TASKS["files-copy-new"], TASKS["processes-run"]


def sample(task, number=0, **result):
    found = SolutionResult(reason="", **result)
    return sample_of(task, task.reference, found, run="r", purpose="eval", model="m", number=number)


def test_the_splits_share_no_family_and_no_call_but_closing_a_handle():
    groups = Counter(task.group for task in TASKS.values())
    assert groups["single"] >= 24 and groups["multi"] >= 16
    train, held = ([t for t in TASKS.values() if t.split == s] for s in ("train", "held-out"))
    assert not {task.family for task in train} & {task.family for task in held}
    calls = [{call for task in side for call in task.calls} for side in (train, held)]
    assert calls[0] & calls[1] == {"CloseHandle"}


@pytest.fixture
def mine(tmp_path):
    return shutil.copytree(BUILT_IN / TRAINED.name, tmp_path / "tasks" / "mine")


def test_a_users_task_reads_as_people_save_it(mine):
    (mine / "task.toml").write_text('Family = "Files"\nsplit = "Train"\ngroup = "single"\n')
    for file in list(mine.iterdir()):
        file.write_bytes(file.read_bytes().decode().replace("\n", "\r\n").encode("utf-8-sig"))
        file.rename(file.with_name(file.name.upper()))
    for folder in (mine, mine.parent):
        assert load_tasks([folder])[-1] == TRAINED.but(name="mine", calls=[])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "task.toml",
            'family = "threads"\nsplit = "train"\ngroup = "multi"',
            "a family of its own",
        ),
        ("task.toml", 'family = "a"\nsplit = "test"\ngroup = "multi"', "correct split"),
        ("task.toml", 'family="a"\nsplit="train"\ngroup="multi"\ncalls=["CreateEventA"]', "holds"),
        ("task.toml", "family =", "not valid TOML"),
        ("tests.rs", "fn a() {}", "has no #"),
        ("wrong.rs", "", "is empty"),
    ],
)
def test_a_faulty_task_is_named_with_its_remedy(mine, name, text, message):
    (mine / name).write_text(text)
    with pytest.raises(InputError, match=message):
        load_tasks([mine])


def test_a_general_problem_keeps_its_imports_out_of_the_solution(tmp_path):
    row = {
        "task_id": "Rust/0",
        "declaration": "\nuse std::{cmp, mem};\nuse md5;\n\nfn help() {}\nfn one() -> u8 {\n",
        "canonical_solution": "1 }",
        "buggy_solution": "2 }",
        "test": "#[test] fn it() {}",
        "instruction": "Return one.",
    }
    file = tmp_path / "pack.jsonl"
    file.write_text(json.dumps(row))
    (task,) = read_general(file)
    assert task.given == "pub use std::{cmp, mem};\npub use md5;\n\npub fn help() {}\n"
    assert task.reference == code_in("1 }", task) == "fn one() -> u8 {\n1 }"
    assert task.split == "held-out" and "Return one." in prompt_for(task, "1.63")
    file.write_text(json.dumps(row | {"buggy_solution": None}))
    with pytest.raises(InputError, match="line 1 cannot be used: it has no buggy_solution"):
        read_general(file)


CHATTER = st.sampled_from(["Here: ", "```toml\n[a]\n```\n", "```\ncopy_new(a, b);\n```\r\n", "\n"])


@given(st.lists(CHATTER), st.lists(CHATTER))
def test_the_code_is_found_among_other_blocks(before, after):
    reply = "".join([*before, reply_with(TRAINED.reference + "#[test]\nfn a() {}"), "\n", *after])
    assert code_in(reply, TRAINED) == TRAINED.reference


def test_bare_code_and_a_block_that_is_cut_off_are_taken_as_they_are():
    assert code_in("fn a() {}", TRAINED) == code_in("```rust\nfn a() {}", TRAINED) == "fn a() {}"


MAIN = "// pub fn copy_new(..)\nfn main() { copy_new(a, b); }\n"
SOLVED, HELPER = "use a::b;\nfn copy_new() { help() }\n", "fn help() {}\n"


@pytest.mark.parametrize(
    "reply",
    [
        f"~~~rust\n{SOLVED}{HELPER}~~~",
        f'```rust title="a.rs"\n{SOLVED}{HELPER}```',
        f"```rust\n{SOLVED}{HELPER}```\nUse it so:\n```rust\n{MAIN}```",
        f"```rust\nuse a::b;\n{HELPER}```\nThen:\n```rust\n{SOLVED}```",
    ],
)
def test_a_solution_is_found_with_its_helper_however_it_is_laid_out(reply):
    assert code_in(reply, TRAINED) == SOLVED + HELPER


@pytest.mark.parametrize("silencer", ["allow(unused)", "cfg_attr(all(), allow(clippy::all))"])
def test_a_solution_cannot_silence_its_lints(silencer):
    assert (
        without_tests_and_allows(f"#[{silencer}]\n#[inline]\nfn a() {{}}")
        == "\n#[inline]\nfn a() {}"
    )


def test_only_solutions_that_pass_within_the_lint_threshold_are_kept():
    noisy, failing = TASKS["files-move-over"], TASKS["files-read-at"]
    samples = [sample(TRAINED, passed=True, lints=1), sample(noisy, passed=True, lints=2)]
    fit, unfit = select_clean([*samples, sample(failing)], list(TASKS.values()), max_lints=1)
    assert fit == [Solution(TRAINED, TRAINED.reference, "m")]
    assert unfit == {noisy.name: "it has 2 warnings, over --max-lints", failing.name: ""}


def test_a_data_set_reads_back_and_holds_no_held_out_task(tmp_path):
    file, solution = tmp_path / "data.jsonl", Solution(TRAINED, TRAINED.reference, "m")
    write_dataset(file, [solution], "1.63")
    with pytest.raises(ValueError, match="held out"):
        write_dataset(file, [solution._replace(task=HELD)], "1.63")
    row = json.loads(file.read_text())
    assert [message["role"] for message in row["messages"]] == ["user", "assistant"]
    file.write_text(json.dumps(row | {"task": TRAINED.name.title()}))
    assert read_solutions(file, list(TASKS.values())) == [solution]
    file.write_text(json.dumps(row | {"task": HELD.name}))
    with pytest.raises(InputError, match="held out"):
        read_solutions(file, list(TASKS.values()))


def test_rates_are_by_group_and_by_task():
    clean, noisy = {"compiles": True, "lints": 0}, {"compiles": True, "lints": 2, "passed": True}
    samples = [sample(TRAINED, **clean), sample(TRAINED, **noisy), sample(HELD), sample(HELD)]
    single, multi = scores(samples, max_lints=1)
    assert (single.compiles.value, single.within_lints.value, multi.compiles.value) == (1, 0.5, 0)
    assert {k: rate.value for k, rate in single.pass_at.items()} == {1: 0.5, 2: 1}


def test_a_sample_that_is_stored_again_replaces_itself(settings):
    for passed in (False, True):
        spool.put(settings.home, win_samples=[sample(HELD, passed=passed), sample(HELD, 1)])
    with open_warehouse(settings.home) as database:
        rows = database.execute("SELECT sample, passed FROM winbench_samples ORDER BY 1").fetchall()
    assert rows == [(0, True), (1, False)]


def test_a_signature_comes_with_its_path_and_its_types():
    api = Signatures(
        "mod Foundation;\npub type HANDLE = *mut core::ffi::c_void;\nmod System::Threading;\n"
        'windows_targets::link!("kernel32.dll" "system" fn SetEvent(it : super::super::'
        " Foundation:: HANDLE) -> i32);\n"
    )
    assert api.look_up("SetEvent") == (
        "use windows_sys::Win32::System::Threading::SetEvent;\nfn SetEvent(it: HANDLE) -> i32\n\n"
        "use windows_sys::Win32::Foundation::HANDLE;\ntype HANDLE = *mut core::ffi::c_void;"
    )
    assert "There are: SetEvent." in api.look_up("SetEvnt")
