"""Runs and rates, through `grade`. Every verdict is known beforehand, so nothing needs Docker."""

import json

import pytest

from bugquarry.errors import UsageError
from bugquarry.records import Prediction
from bugquarry.settings import Settings
from envbuilder.languages.registry import language_named
from envbuilder.runner.script import eval_script
from envbuilder.runner.spec import TestSpec
from evaluation.runs import ungraded
from flows.distilling import distill
from flows.grading import grade
from tests.stand_ins.files import FileServer
from tests.support import NO_DOCKER, verified
from verifier.tasks.reading import current_tasks
from warehouse import grades, spool
from warehouse.dataset import Dataset
from warehouse.releases import release_store

pytestmark = pytest.mark.system

IDS = [f"acme__agent-{number}" for number in (1, 2, 3, 4)]
RIGHT = "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-bug\n+right\n"
WRONG = RIGHT.replace("right", "wrong")
A_TEST = "--- /dev/null\n+++ b/tests/test_a.py\n@@ -0,0 +1 @@\n+pass\n"
TEST_SPEC = TestSpec(base_commit="a" * 40, suites=[], test_timeout=1)
SCRIPT = eval_script(TEST_SPEC, language_named("python").driver)
OLDER_SCRIPT = SCRIPT.replace("\n", "\n# An older runner.\n", 1)


@pytest.fixture
def settings(bugquarry):
    """The settings of a home with four tasks, on each of which another model has tried the patches.

    The tasks are stored with an older runner, so these verdicts fit only once it is replaced.
    """
    settings = Settings(home=bugquarry.home)
    spool.put(settings.home, [verified(n, eval_script=OLDER_SCRIPT) for n in (1, 2, 3, 4)])
    known = [
        grade_of(task, patch, f"other-{status}", "elsewhere", settings).but(status=status)
        for task in current_tasks(Dataset(settings.home), IDS)
        for patch, status in (
            (RIGHT, "resolved"),
            (WRONG, "unresolved"),
            (RIGHT + A_TEST, "resolved"),
        )
    ]
    spool.put(settings.home, grades=[each.but(run=each.digest) for each in known])
    return settings


def grade_of(task, patch, model, run, settings):
    prediction = Prediction(instance_id=task.instance_id, model=model, patch=patch)
    return ungraded(prediction, task, run, settings)


def write(file, *patches, model="agent"):
    rows = [
        {"instance_id": name, "model_name_or_path": model, "model_patch": patch}
        for name, patch in zip(IDS, patches, strict=False)
    ]
    file.write_text(json.dumps(rows))
    return file


@pytest.fixture
def graded(settings, tmp_path):
    def graded(*patches, file="preds.json", model="agent", **options):
        return grade.fn(write(tmp_path / file, *patches, model=model), settings=settings, **options)

    return graded


def stored(settings, model="agent"):
    """Return the statuses in each of a model's runs."""
    runs = {}
    for each in grades.on_tasks(settings.home, IDS)[0]:
        if each.model == model:
            runs.setdefault(each.run.rpartition("/")[2], []).append(each.status)
    return runs


def test_one_of_four_is_a_quarter_unless_only_it_is_chosen(graded):
    whole = graded(RIGHT)
    one = graded(RIGHT, ids=IDS[:1])
    for score in (whole.score, whole.all_runs):
        assert (score.pass_at[1].value, score.submitted, score.tasks) == (0.25, 1, 4)
    assert one.score.pass_at[1].value == one.all_runs.pass_at[1].value == 1
    assert json.loads(whole.report_file.read_text())["metrics"]["pass_at"]["1"]["value"] == 0.25


def test_another_file_at_the_same_path_erases_nothing(graded, settings, tmp_path):
    first = graded(RIGHT, RIGHT)
    second = graded(RIGHT, WRONG)
    third = graded(RIGHT, out=tmp_path / "report.json")
    assert stored(settings) == {
        "preds.json": ["resolved", "resolved"],
        "preds.json#2": ["resolved", "unresolved"],
        "preds.json#3": ["resolved"],
    }
    assert [json.loads(run.report_file.read_text()) for run in (first, second)] == [
        first.report,
        second.report,
    ]
    assert len(list(first.report_file.parent.iterdir())) == 3
    assert third.all_runs.pass_at[1].value == 0.3333
    assert graded(RIGHT, WRONG).report_file == second.report_file
    assert len(stored(settings)) == 3


def test_a_file_that_is_graded_in_parts_grows_or_moves_stays_one_run(graded, settings):
    graded(RIGHT, WRONG, ids=IDS[:1])
    graded(RIGHT, WRONG, ids=IDS[1:2])
    graded(RIGHT, WRONG, "")
    assert stored(settings) == {"preds.json": ["resolved", "unresolved", "empty"]}
    graded(RIGHT, WRONG, "", file="moved.json", ids=IDS[:1])
    assert stored(settings) == {"moved.json": ["resolved", "unresolved", "empty"]}
    assert graded(RIGHT, WRONG, "", file="moved.json", name="named").all_runs.runs == 1
    assert (stored(settings), list(stored(settings, "named"))) == ({}, ["moved.json"])


def test_another_model_with_the_same_patches_at_the_same_path_erases_nothing(graded, settings):
    graded(RIGHT)
    graded(RIGHT, model="rival")
    assert stored(settings) == stored(settings, "rival") == {"preds.json": ["resolved"]}


@pytest.mark.parametrize(("patch", "runs"), [(RIGHT, 1), (RIGHT + A_TEST, 1), (WRONG, 2), ("", 2)])
def test_a_run_from_before_submissions_were_recorded_is_known_by_its_patches(
    graded, settings, tmp_path, patch, runs
):
    old = grade_of(verified(1).task, RIGHT, "agent", str(tmp_path / "preds.json"), settings)
    spool.put(settings.home, grades=[old.but(status="resolved", digest="of an older method")])
    assert graded(patch).all_runs.runs == runs
    assert stored(settings)["preds.json"] == ["resolved"]


def test_the_command_gives_the_rate_and_keeps_no_secret_of_the_release(
    settings, bugquarry, tmp_path
):
    release_store.publish(settings.home)
    file = write(tmp_path / "preds.json", RIGHT)
    with FileServer(settings.home / "releases") as server:
        url = server.url.replace("://", "://me:hunter2hunter2@")
        done = bugquarry("grade", file, "--release", url, **NO_DOCKER)
    assert "1 of 4 tasks submitted" in done.stdout
    assert "pass@1 25.0%" in " ".join(done.stdout.split())
    assert "hunter2" not in done.stdout + done.stderr
    files = [file for file in settings.home.rglob("*") if file.is_file()]
    assert [file for file in files if b"hunter2" in file.read_bytes()] == []


def test_a_stored_task_is_exported_with_todays_runner_and_the_names_that_it_needs(bugquarry):
    old = verified(1, eval_script=OLDER_SCRIPT, image="image", interface=["kit.new_name"])
    spool.put(bugquarry.home, [old])
    bugquarry("export", "harbor", "--out", "tasks")
    folder = bugquarry.folder / "tasks" / IDS[0]
    assert (folder / "tests/eval.sh").read_text() == SCRIPT
    assert "`kit.new_name`" in (folder / "instruction.md").read_text()


def test_distill_takes_no_folder_by_its_name_alone(tmp_path, monkeypatch):
    def start(home, patch, out):
        tasks = [verified(1, patch=patch), verified(2, repo="acme/other")]
        spool.put(tmp_path / home, tasks)
        settings = Settings(home=tmp_path / home, model="scripted")
        return distill.fn(out=tmp_path / out, settings=settings)

    # Whether a folder is taken is settled before any agent runs.
    monkeypatch.setattr("flows.distilling._train", lambda *_: None)
    monkeypatch.setattr("flows.distilling._test", lambda *_: None)
    assert start("one", RIGHT, "study") == start("copy", RIGHT, "study")
    with pytest.raises(UsageError, match="a study of other tasks"):
        start("two", WRONG, "study")
    (tmp_path / "mine/bug-repair").mkdir(parents=True)
    (tmp_path / "mine/bug-repair/SKILL.md").write_text("My own.")
    with pytest.raises(UsageError, match="a skill of no study"):
        start("one", RIGHT, "mine")
