"""Reading a task with `show`, and giving a person's word on it."""

import codecs

import pytest

from bugquarry.errors import InputError
from bugquarry.records import Finding, LogEntry
from tests.support import NO_DOCKER, graded, verified
from verifier.tasks.publishing import publish, restore
from verifier.tasks.reviewing import ReviewChange, review_tasks
from warehouse import spool
from warehouse.database import FILE_NAME
from warehouse.dataset import Dataset
from warehouse.releases.files import Reviews, read_manifest

DEMAND = Finding(flag="asserts_new_wording", reason="A witness failed.", cured=True)
DEMAND = DEMAND.but(requirement="The error says `no room`.")


def placed(home):
    dataset = Dataset(home)
    return {name[-1]: each.split for name, each in dataset.placements(dataset.ids()).items()}


def test_a_review_reaches_the_release_and_clear_undoes_it(bugquarry, settings):
    home = bugquarry.home
    settings = settings.model_copy(update={"home": home})
    mined = {"problem_statement": "Fix it", "original_statement": "Fix it"}
    spool.put(home, [verified(number, **mined) for number in (1, 2)])
    before = list(Dataset(home, publish(settings).path).tasks())
    (bugquarry.folder / "new.md").write_bytes(codecs.BOM_UTF8 + b"It breaks.\r\nOn Sundays.\r\n")

    bugquarry("review", "1", "--exclude", "It's a feature.")
    assert "audited" in bugquarry("review", "2", "--statement", "new.md", "--approve").stdout
    release = publish(settings)
    manifest = read_manifest(release.path)
    excluded = {"acme__agent-1": "It's a feature."}
    edited = ["acme__agent-2"]
    assert manifest.reviews == Reviews(approved=edited, excluded=excluded, edited=edited)
    assert manifest.reasons == {"acme__agent-1": "withheld: A person excluded it: It's a feature."}
    (task,) = Dataset(home, release.path / "audited.parquet").tasks()
    assert (task.problem_statement, task.original_statement) == (
        "It breaks.\nOn Sundays.\n",
        "Fix it",
    )

    bugquarry("review", "1", "2", "--clear")
    assert list(Dataset(home, publish(settings).path).tasks()) == before


def test_a_review_outlasts_new_results_and_a_lost_warehouse(settings):
    home = settings.home
    spool.put(home, [verified(1), verified(2)])
    review_tasks(home, ["1"], ReviewChange(decision="excluded", reason="Vague."))
    review_tasks(home, ["2"], ReviewChange(statement="It breaks."))
    review_tasks(home, ["2"], ReviewChange(decision="approved"))
    under_audit = Dataset(home).find("2")

    def check():
        spool.put(home, [verified(1), verified(2)])  # As a retry, a recheck or an audit does.
        assert placed(home) == {"1": "withheld", "2": "audited"}
        assert Dataset(home).find("2").problem_statement == "It breaks."

    check()
    publish(settings)
    (home / FILE_NAME).unlink()
    restore(None, settings)
    check()

    review_tasks(home, ["2"], ReviewChange(clear=True))
    spool.put(home, [verified(2).but(task=under_audit)])
    assert Dataset(home).find("2").reviewed_statement is None
    assert placed(home)["2"] == "test"


def test_no_review_hides_what_the_tests_demand_or_that_they_are_unfair(settings):
    unfair = verified(2, flags=["rejects_right_fix"])
    spool.put(settings.home, [verified(1, interface=["Shelf.add"], findings=[DEMAND]), unfair])
    change = ReviewChange(statement="Make `Shelf.add` refuse, as #1 does.")
    (edited,) = review_tasks(settings.home, ["1"], change)
    assert edited.problem_statement.count("Shelf.add") == 1
    assert "no room" in edited.problem_statement and "#1" not in edited.problem_statement
    with pytest.raises(InputError, match="only points"):
        review_tasks(settings.home, ["1"], ReviewChange(statement="#1"))
    (approved,) = review_tasks(settings.home, ["2"], ReviewChange(decision="approved"))
    assert approved.split == "withheld"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["1"], 2, "Give --approve"),
        (["1", "--exclude", " "], 2, "needs a reason"),
        (["1", "--statement", "/dev/null"], 1, "holds no text"),
        (["1", "9", "--approve"], 1, "No candidate"),
    ],
)
def test_a_wrong_review_stores_nothing(bugquarry, arguments, status, message):
    spool.put(bugquarry.home, [verified(1)])
    assert message in bugquarry("review", *arguments, status=status).stderr
    assert placed(bugquarry.home) == {"1": "test"}


def test_show_prints_the_whole_task_also_from_a_release_alone(bugquarry, settings, tmp_path):
    parts = {"patch": "+the fix\n", "test_patch": "+the test\n", "PASS_TO_PASS": ["t.py::old"]}
    result = verified(1, **parts, flags=["reverted"], findings=[DEMAND])
    spool.put(settings.home, [result.but(logs=[LogEntry(step="build", text="a log")])])
    digest = result.task.digest
    grades = [graded(1, task_digest=digest), graded(1, "unresolved", "next", task_digest=digest)]
    spool.put(settings.home, grades=grades)
    release = publish(settings).path

    at_home = bugquarry("show", "1", "--home", settings.home, **NO_DOCKER).stdout
    alone = bugquarry("show", "1", "--release", release, **NO_DOCKER).stdout
    told = ["+the fix", "+the test", "test_a.py::test_b", "t.py::old", "no room"]
    told += ["A witness failed.", "later undid the fix"]
    assert [each for each in told if each not in at_home or each not in alone] == []
    assert "1 of 2 attempts" in at_home and "a log" not in at_home
    assert "a log" in bugquarry("show", "1", "--logs", "--home", settings.home).stdout
    assert not bugquarry.home.exists()
