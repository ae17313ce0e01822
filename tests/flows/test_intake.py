"""What a second `mine` does to the candidates that are stored."""

import shutil

import duckdb
import pytest

from bugquarry.records import LogEntry, Outcome, Result
from bugquarry.settings import Settings
from flows.mine import _unfinished
from miners.clones.finding import clone_for
from miners.sources import Findings, Scope, find
from tests.support import verified
from verifier.queue import intake
from warehouse import queries, spool
from warehouse.database import FILE_NAME, load_spool


@pytest.fixture
def found(repository, settings):
    repository.commit("Start", {"a.py": "x = 0\n"})
    repository.commit("Mend (#1)", {"a.py": "x = 1\n", "tests/test_a.py": "def test_a(): ...\n"})
    return find([str(repository.path)], None, Scope(), settings).candidates


def test_a_retry_that_cannot_read_its_clone_keeps_the_outcome_and_logs(repository, settings, found):
    failed = found[0].ended(Outcome.ENV_FAILED, "it does not install")
    earlier = Result(candidate=failed, logs=[LogEntry(step="install", text="why")])
    spool.put(settings.home, [earlier])
    shutil.rmtree(repository.path)
    (retried,) = intake.take_in(Findings(candidates=found), [Outcome.ENV_FAILED], settings)
    assert retried.outcome == Outcome.ERROR
    story = queries.result_of(settings.home, failed.instance_id)
    assert (story.candidate, story.logs[:1]) == (failed, earlier.logs)


def test_a_long_list_that_has_not_changed_is_not_stored_again(settings, found, monkeypatch):
    monkeypatch.setattr(intake, "_SORTED_AT_ONCE", 0)
    stored = []
    for _ in range(2):
        intake.take_in(Findings(candidates=found), [], settings)
        stored += queries.ask(settings.home, "SELECT outcome, stored_at FROM store.candidates").rows
    assert stored[0] == stored[1]
    assert stored[0][0] == "pending"


def test_a_stored_year_1_is_cleared(settings):
    spool.put(settings.home, [verified(1)])
    load_spool(settings.home)
    with duckdb.connect(settings.home / FILE_NAME) as database:
        for table in ("candidates", "tasks"):
            database.execute(f"UPDATE store.{table} SET issue_opened_at = '0001-01-01 00:00:00+02'")
        database.execute("DELETE FROM store.migrations WHERE name LIKE '008%'")
    story = queries.result_of(settings.home, "acme__agent-1")
    assert (story.candidate.issue_opened_at, story.task.issue_opened_at) == (None, None)


@pytest.fixture
def restored(settings, found):
    """A task whose candidate has no clone, as `restore` leaves it."""
    candidate = found[0].ended(Outcome.VERIFIED, "restored from a release").but(clone="")
    facts = candidate.model_dump(include={"instance_id", "repo", "base_commit"})
    task = verified(1).task.but(**facts)
    spool.put(settings.home, [Result(candidate=candidate, task=task)])
    return task


def test_mining_gives_a_restored_task_its_clone(repository, settings, found, restored):
    intake.take_in(Findings(candidates=found), [], settings)
    assert clone_for(restored, settings) == repository.path
    assert queries.result_of(settings.home, restored.instance_id).task == restored
    assert len(_unfinished([Outcome.VERIFIED], False, None, settings).candidates) == 1


def test_a_retry_finds_a_restored_tasks_clone_or_says_why_not(repository, settings, restored):
    findings = _unfinished([Outcome.VERIFIED], False, None, settings)
    assert findings.incomplete
    assert "--clone-url" in findings.problems[0]
    told = Settings(home=settings.home, clone_url=str(repository.path))
    (candidate,) = _unfinished([Outcome.VERIFIED], False, None, told).candidates
    assert candidate.clone == str(repository.path)
