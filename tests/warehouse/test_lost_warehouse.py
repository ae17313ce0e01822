"""A warehouse that is lost, or is an old copy, undoes no release and can be restored."""

import shutil

import duckdb
import pytest

from bugquarry.errors import BugquarryError
from bugquarry.records import Outcome, Published, Result
from tests.support import verified
from warehouse import queries, spool
from warehouse.database import FILE_NAME, load_spool
from warehouse.dataset import Dataset
from warehouse.releases import release_store
from warehouse.releases.files import versions
from warehouse.restoring import restore

LOCAL = verified(1).task.image


@pytest.fixture
def home(tmp_path):
    """It has released tasks 1 and 2, and a backup from then lies beside it."""
    spool.put(tmp_path / "home", [verified(1), verified(2)])
    release_store.publish(tmp_path / "home")
    shutil.copy(tmp_path / "home" / FILE_NAME, tmp_path)
    return tmp_path / "home"


def go_back(home):
    shutil.copy(home.parent / FILE_NAME, home)


def ended(number, outcome=Outcome.FLAKY):
    return Result(candidate=verified(number).candidate.ended(outcome, "it is flaky"))


def restore_from(home, release):
    return restore(home, release.path, lambda task: LOCAL)


def assert_refused(home):
    before = versions(home)
    with pytest.raises(BugquarryError, match="bugquarry restore"):
        release_store.publish(home, keep=1)
    assert versions(home) == before


@pytest.mark.parametrize("mined", [[], [verified(3)], [ended(1), ended(2, Outcome.ENV_FAILED)]])
def test_a_lost_warehouse_publishes_nothing_until_it_is_restored(home, mined):
    release = release_store.latest(home)
    (home / FILE_NAME).unlink()
    spool.put(home, mined)
    assert_refused(home)
    assert restore_from(home, release).restored == ["acme__agent-1", "acme__agent-2"]
    new = [result.task for result in mined if result.task]
    published = release_store.publish(home)
    assert list(Dataset(home, published.path).tasks()) == [verified(1).task, verified(2).task, *new]
    assert published.new == bool(new)
    assert restore_from(home, release).restored == []


@pytest.mark.parametrize("has_record", [True, pytest.param(False, marks=pytest.mark.system)])
@pytest.mark.parametrize(
    "change",
    [
        {"results": [verified(3)]},
        {"results": [verified(2, PASS_TO_PASS=["t"])]},
        {"results": [ended(2)]},
        {"published": [Published(local_image=LOCAL, image="registry.example/a:b")]},
    ],
    ids=["added", "changed", "withdrawn", "pushed"],
)
def test_an_old_warehouse_undoes_nothing(home, change, has_record):
    spool.put(home, **change)
    release = release_store.publish(home)
    go_back(home)
    if not has_record:
        with duckdb.connect(home / FILE_NAME) as database:
            database.execute("DELETE FROM store.releases")
    assert_refused(home)
    restore_from(home, release)
    assert release_store.publish(home) == release.but(new=False)


def test_a_withdrawal_stands_though_its_release_was_removed(home):
    for result in (ended(2), verified(3)):
        spool.put(home, [result])
        release = release_store.publish(home, keep=1)
    go_back(home)
    assert restore_from(home, release).withdrawn == ["acme__agent-2"]
    assert release_store.publish(home) == release.but(new=False)


def test_an_earlier_release_brings_back_no_withdrawn_task(home):
    first = release_store.latest(home)
    spool.put(home, [ended(2)])
    assert restore_from(home, first).restored == []
    second = release_store.publish(home)
    for release in (first, second):
        (home / FILE_NAME).unlink()
        restore_from(home, release)
        assert queries.result_of(home, "2").candidate.reason == "it is flaky"
        assert release_store.publish(home) == second.but(new=False)


def test_no_task_is_withdrawn_without_a_reason(home):
    with duckdb.connect(home / FILE_NAME) as database:
        database.execute("DELETE FROM store.tasks WHERE pull_number = 2")
    assert_refused(home)
    assert restore_from(home, release_store.latest(home)).restored == ["acme__agent-2"]


@pytest.mark.parametrize("damaged", ["test.parquet", "manifest.json"])
def test_a_lost_warehouse_does_not_replace_a_damaged_release(home, damaged):
    (release_store.latest(home).path / damaged).write_text("x")
    (home / FILE_NAME).unlink()
    spool.put(home, [verified(n) for n in (3, 4, 5)])
    assert_refused(home)


@pytest.mark.parametrize("lost", ["2*", "*"])
def test_a_version_is_never_used_again(home, lost):
    first = release_store.latest(home)
    for path in home.glob(f"releases/{lost}"):
        path.unlink() if path.is_symlink() else shutil.rmtree(path)
    second = release_store.publish(home)
    spool.put(home, [verified(3)])
    third = release_store.publish(home)
    shutil.rmtree(third.path)
    fourth = release_store.publish(home)
    assert len({each.version for each in (first, second, third, fourth)}) == 4
    assert (fourth.tasks, (home / "releases/latest").resolve()) == (3, fourth.path)


@pytest.mark.system
def test_the_commands_refuse_and_then_restore(home, bugquarry, repository):
    repository.commit("Start", {"README.md": "x"})
    release = release_store.latest(home)
    (home / FILE_NAME).unlink()
    assert "bugquarry restore" in bugquarry("status", "--home", home).stdout
    for command in (["release"], ["recheck"], ["mine", repository.path]):
        refused = bugquarry(*command, "--home", home, status=1, BUGQUARRY_KEEP_RELEASES="1")
        assert "bugquarry restore" in refused.stderr
    assert "Restored 2 tasks" in bugquarry("restore", "--home", home).stdout
    assert bugquarry.json("release", "--home", home)["version"] == release.version
    assert len(bugquarry.json("restore", "--release", release.path)["restored"]) == 2


@pytest.mark.parametrize("date", ["1970-01-01 00:00:00+00", "0001-01-01 00:00:00+00"])
def test_a_date_that_an_upgrade_clears_is_no_loss(tmp_path, date):
    spool.put(tmp_path, [verified(1)])
    load_spool(tmp_path)
    with duckdb.connect(tmp_path / FILE_NAME) as database:
        database.execute(f"UPDATE store.tasks SET issue_opened_at = '{date}'")
    release_store.publish(tmp_path)
    with duckdb.connect(tmp_path / FILE_NAME) as database:
        database.execute("DELETE FROM store.releases")
        database.execute("DELETE FROM store.migrations WHERE name LIKE '008%'")
    (task,) = Dataset(tmp_path, release_store.publish(tmp_path).path).tasks()
    assert task.issue_opened_at is None
