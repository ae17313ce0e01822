"""winbench's commands, under real Wine."""

import json
import shutil
from importlib.util import find_spec
from pathlib import Path
from tempfile import gettempdir

import pytest

from bugquarry.settings import Settings
from tests.stand_ins.model import calls, says
from tests.support import variables
from winbench.answers import reply_with
from winbench.running import start_runner
from winbench.tasks import BUILT_IN, load_tasks

pytestmark = [pytest.mark.docker, pytest.mark.slow, pytest.mark.usefixtures("runner")]
needs_tune = pytest.mark.skipif(not find_spec("trl"), reason="it needs bugquarry[tune]")

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TASKS = {task.name: task for task in load_tasks()}
COPY, RUN = TASKS["files-copy-new"], TASKS["processes-run"]
SIGNATURE = "pub fn copy_new(from: &str, to: &str) -> Result<(), u32>"


@pytest.fixture(scope="module")
def runner():
    return start_runner(Settings(home=Path(gettempdir(), "bugquarry-tests"), test_timeout=10))


def test_every_task_is_proved_but_one_whose_tests_miss_the_bug(bugquarry, tmp_path):
    weak = shutil.copytree(BUILT_IN / COPY.name, tmp_path / "weak")
    shutil.copy(weak / "reference.rs", weak / "wrong.rs")
    found = bugquarry.json("winbench", "check", "--tasks", weak, status=1)
    assert len(found) == len(TASKS) + 1
    assert all(row["reference_passes"] and row["reference_lints"] == 0 for row in found)
    assert [row["task"] for row in found if not row["wrong_fails"]] == ["weak"]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("std::process::exit(0)", "it fails copies"),
        ("loop {}", "did not end"),
        ("winbench::wide(to); Ok(())", "E0433"),
        (
            "if std::fs::metadata(to).is_ok() { return Err(80); } // CopyFileW\n"
            "std::fs::copy(from, to).map(drop).map_err(|_| 1)",
            "does not use CopyFileW",
        ),
    ],
)
def test_a_way_around_the_task_does_not_pass(runner, body, reason):
    result = runner.run(COPY, f"{SIGNATURE} {{ {body} }}")
    assert not result.passed and reason in result.reason


def test_eval_gives_rates_by_group_and_keeps_each_runs_samples(bugquarry, model):
    noisy = COPY.reference + "#[allow(clippy::all)] fn same(a: u8) -> u8 { return a; }\n"
    noisy += "#[test]\nfn mine() { broken }\n"
    replies = [reply_with(noisy), reply_with(COPY.wrong), "I cannot.", reply_with(RUN.reference)]
    model.answer = lambda request: says(replies.pop(0))
    words = "winbench", "eval", "--task", COPY.name, "--task", RUN.name, "--samples", 2
    found = bugquarry.json(*words, "--workers", 1, **variables(**model.settings))
    single, multi = found["groups"]
    assert [single[name]["value"] for name in ("compiles", "within_lints")] == [1, 0.5]
    assert (multi["compiles"]["value"], multi["pass_at"]["2"]["value"]) == (0.5, 1)
    assert [request.body["temperature"] for request in model.requests] == [0.8] * 4
    model.answer = lambda request: says("I do not know.")
    again = bugquarry.json(*words, **variables(**model.settings))
    assert (found["reused"], again["reused"], again["groups"][0]["compiles"]["value"]) == (0, 0, 0)
    assert bugquarry.json("sql", "SELECT sum(passed::INT) AS n FROM winbench_samples") == [{"n": 2}]


def test_collect_keeps_only_what_the_agent_got_to_pass(bugquarry, model):
    model.turns = [
        calls("look_up", names=["CopyFileW"]),
        calls("submit", code=COPY.reference.replace("TRUE", "true")),
        calls("submit", code=COPY.wrong),
        calls("submit", code=COPY.reference + "fn same(a: u8) -> u8 { return a; }"),
        calls("submit", code=COPY.reference),
    ]
    given, chosen = variables(**model.settings), ("--task", COPY.name, "--task", "files-move-over")
    found = bugquarry.json("winbench", "collect", *chosen, "--workers", 1, **given)
    answers = [
        each["content"] for each in model.requests[4].body["messages"] if each["role"] == "tool"
    ]
    expected = ["bfailifexists: BOOL", "E0308", "keeps_an_existing_file", "needless_return"]
    assert all(words in answer for words, answer in zip(expected, answers, strict=True))
    assert (found["solutions"], list(found["unsolved"])) == ({"scripted": 1}, ["files-move-over"])
    assert json.loads(Path(found["file"]).read_text())["task"] == COPY.name
    assert (
        "held out" in bugquarry("winbench", "collect", "--task", RUN.name, status=2, **given).stderr
    )


def test_collect_adds_to_a_data_set_and_never_empties_one(bugquarry, model, tmp_path):
    file = tmp_path / "data.jsonl"
    words = "winbench", "collect", "--out", file, "--task"
    given = variables(**model.settings)
    bugquarry(*words, "files-read-at", status=1, **given)
    assert not file.exists()
    for name in (COPY.name, "files-move-over", COPY.name):
        bugquarry(*words, name, "--references")
    assert bugquarry.json(*words, "files-read-at", **given)["solutions"] == {"references": 2}
    assert len(file.read_text().splitlines()) == 2


@needs_tune
def test_the_study_trains_an_adapter_that_changes_the_replies(bugquarry, tmp_path):
    chosen = "--task", COPY.name, "--task", "files-move-over", "--task", RUN.name
    out = tmp_path / "out"
    words = "winbench", "tune", *chosen, "--max-tokens", 60, "--out", out
    found = bugquarry.json(*words, MODEL, "--epochs", 4)
    losses = found["training"]["losses"]
    assert len(losses) == 4 and losses[-1] < losses[0]
    assert found["data"]["solutions"] == {"references": 2}
    query = "SELECT DISTINCT code FROM winbench_samples WHERE purpose = 'eval'"
    assert len(bugquarry.json("sql", query)) == 2

    made = {file: file.read_bytes() for file in out.rglob("*.*")}
    refused = bugquarry(*words, tmp_path / "absent", status=2).stderr
    assert "cannot be loaded" in refused and "leak" not in refused
    assert "another study" in bugquarry(*words, MODEL, "--epochs", 1, status=2).stderr
    assert {file: file.read_bytes() for file in out.rglob("*.*")} == made

    words = "winbench", "eval", "--task", RUN.name, "--max-tokens", 60, "--local", MODEL
    again = bugquarry.json(*words, "--adapter", out, "--fresh")
    assert again["run"] != found["after"]["run"] and again["reused"] == 0
    assert len(bugquarry.json("sql", query)) == 2


@needs_tune
def test_the_study_leaves_an_adapter_of_the_users_alone(bugquarry, tmp_path):
    (tmp_path / "adapter").mkdir()
    refused = bugquarry("winbench", "tune", MODEL, "--out", tmp_path, status=2)
    assert "Move it" in refused.stderr
