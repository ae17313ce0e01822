"""What `mine` stores of the fixes that it finds, the first time and the next."""

import shutil
from datetime import UTC, datetime

import pytest

from bugquarry.records import LogEntry, Outcome, Result
from bugquarry.settings import Settings
from miners.clones.finding import clone_for
from miners.sources import Findings, Scope, find
from tests.support import verified
from verifier.queue import enqueue
from verifier.queue.due import unfinished
from warehouse import queries, spool


@pytest.fixture
def found(repository, settings):
    repository.commit("Start", {"a.py": "x = 0\n"})
    repository.commit("Fix (#1)", {"a.py": "x = 1\n", "tests/test_a.py": "def test_a(): ...\n"})
    return find([str(repository.path)], None, Scope(), settings).candidates


def test_a_retry_that_cannot_read_its_clone_keeps_the_outcome_and_logs(repository, settings, found):
    failed = found[0].ended(Outcome.ENV_FAILED, "it does not install")
    earlier = Result(candidate=failed, logs=[LogEntry(step="install", text="why")])
    spool.put(settings.home, [earlier])
    shutil.rmtree(repository.path)
    (retried,) = enqueue.enqueue_findings(
        Findings(candidates=found), [Outcome.ENV_FAILED], settings
    )
    assert retried.outcome == Outcome.ERROR
    result = queries.result_of(settings.home, failed.instance_id)
    assert (result.candidate, result.logs[:1]) == (failed, earlier.logs)


def test_a_long_list_that_has_not_changed_is_not_stored_again(settings, found, monkeypatch):
    monkeypatch.setattr(enqueue, "_MAX_FULL_TRIAGE", 0)
    stored = []
    for _ in range(2):
        enqueue.enqueue_findings(Findings(candidates=found), [], settings)
        stored += queries.ask(settings.home, "SELECT outcome, stored_at FROM store.candidates").rows
    assert stored[0] == stored[1]
    assert stored[0][0] == "pending"


@pytest.mark.parametrize("max_full_triage", [200, 0])
def test_a_candidate_that_triage_rejects_has_a_triage_row(
    repository, settings, found, monkeypatch, max_full_triage
):
    monkeypatch.setattr(enqueue, "_MAX_FULL_TRIAGE", max_full_triage)
    repository.commit("Explain (#2)", {"README.md": "Hello\n"})
    repository.commit("Fix with no test (#3)", {"a.py": "x = 2\n"})
    before = datetime.now(UTC)
    enqueue.enqueue_findings(find([str(repository.path)], None, Scope(), settings), [], settings)
    elapsed = (datetime.now(UTC) - before).total_seconds()

    pending, docs, untested = (queries.result_of(settings.home, number) for number in "123")
    assert (pending.candidate.outcome, pending.stages) == ("pending", [])
    assert (docs.candidate.outcome, untested.candidate.outcome) == ("filtered", "needs_test")
    for result in (docs, untested):
        (row,) = result.stages
        assert row.stage == "triage"
        assert row.started_at >= before
        assert 0 < row.seconds < elapsed
        assert row.cpu_seconds > 0
    is_one_batch = max_full_triage == 0
    assert (docs.stages == untested.stages) == is_one_batch


@pytest.fixture
def restored(settings, found):
    """A task whose candidate has no clone, as `restore` leaves it."""
    candidate = found[0].ended(Outcome.VERIFIED, "restored from a release").but(clone="")
    facts = candidate.model_dump(include={"instance_id", "repo", "base_commit"})
    task = verified(1).task.but(**facts)
    spool.put(settings.home, [Result(candidate=candidate, task=task)])
    return task


def test_mining_gives_a_restored_task_its_clone(repository, settings, found, restored):
    enqueue.enqueue_findings(Findings(candidates=found), [], settings)
    assert clone_for(restored, settings) == repository.path
    assert queries.result_of(settings.home, restored.instance_id).task == restored
    assert len(unfinished([Outcome.VERIFIED], False, None, settings).candidates) == 1


def test_a_retry_finds_a_restored_tasks_clone_or_says_why_not(repository, settings, restored):
    findings = unfinished([Outcome.VERIFIED], False, None, settings)
    assert findings.incomplete
    assert "--clone-url" in findings.problems[0]
    with_clone_url = Settings(home=settings.home, clone_url=str(repository.path))
    (candidate,) = unfinished([Outcome.VERIFIED], False, None, with_clone_url).candidates
    assert candidate.clone == str(repository.path)
