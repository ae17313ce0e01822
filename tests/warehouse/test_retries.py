"""Another attempt that fails on our side loses nothing."""

from datetime import UTC, datetime

import pytest

from bugquarry.records import LogEntry, Outcome, Result, StageTime
from tests.support import verified
from warehouse import queries, spool

LOGS = [LogEntry(step="build", text="no such package")]
NOON = datetime(2025, 3, 3, 12, tzinfo=UTC)
STAGES = [StageTime(stage="build", started_at=NOON, seconds=9, cpu_seconds=4)]
CANDIDATE = verified(1).candidate.but(clone="clone")
FAILED = Result(
    candidate=CANDIDATE.ended(Outcome.ENV_FAILED, "it does not build"), logs=LOGS, stages=STAGES
)


def store(home, *outcomes, logs=(), stages=(), **changes):
    for outcome in outcomes:
        candidate = CANDIDATE.ended(Outcome(outcome), "again").but(**changes)
        spool.put(home, [Result(candidate=candidate, logs=logs, stages=stages)])
    return queries.result_of(home, "1")


@pytest.mark.parametrize("first", [[], ["pending"], ["pending", "pending"], ["needs_test"]])
def test_an_error_leaves_the_earlier_outcome_with_its_logs_and_stage_times(tmp_path, first):
    spool.put(tmp_path, [FAILED])
    waiting = store(tmp_path, *first)
    assert (waiting.logs, waiting.stages) == (LOGS, STAGES)
    outage = [LogEntry(step="build", text="503")]
    assert (
        store(tmp_path, "error", "error", logs=outage, stages=[STAGES[0].but(seconds=1)]) == FAILED
    )


def test_a_retry_waits_until_its_result_replaces_the_earlier_one(tmp_path):
    spool.put(tmp_path, [FAILED])
    assert store(tmp_path, "pending").candidate.outcome == "pending"
    verify = [STAGES[0].but(stage="verify")]
    retried = store(tmp_path, "flaky", stages=verify)
    assert (retried.logs, retried.stages) == ([], verify)
    assert store(tmp_path, "pending", "error").candidate.outcome == "flaky"


def test_an_outcome_does_not_come_back_for_other_commits(tmp_path):
    spool.put(tmp_path, [FAILED])
    result = store(tmp_path, "pending", "error", fix_commit="c" * 40)
    assert (result.candidate.outcome, result.logs, result.stages) == ("error", [], [])


def test_a_task_outlasts_waiting_and_errors(tmp_path):
    spool.put(tmp_path, [verified(1)])
    assert store(tmp_path, "pending", "error", fix_commit="c" * 40) == verified(1)


def test_a_candidate_that_waits_for_a_model_rests_after_an_error(tmp_path):
    spool.put(tmp_path, [FAILED])
    assert queries.queue(tmp_path, 9, has_agent=True) == [FAILED.candidate]
    store(tmp_path, "error")
    assert queries.queue(tmp_path, 9, has_agent=True) == []
