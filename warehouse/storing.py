"""Writing a spool batch to the tables. Storing a batch twice changes nothing."""

from collections.abc import Iterator, Sequence
from datetime import UTC
from typing import Any

from duckdb import DuckDBPyConnection as Database

from bugquarry.records import (
    ArchiveHour,
    Hint,
    Judgement,
    Outcome,
    Published,
    Recheck,
    Record,
    Result,
)
from warehouse import repo_rows
from warehouse.retries import protect_earlier_outcomes
from warehouse.reviews import store_reviews
from warehouse.spool import Batch
from warehouse.writing import delete, insert

HINT_DAYS = 14
_GRADE_KEY = "concat_ws(chr(10), model, run, instance_id)"
_SAMPLE_KEY = "concat_ws(chr(10), run, task, sample)"
_TABLES_OF_AN_ATTEMPT = ("tasks", "upgraded", "logs", "stages", "before_retry", "failed_builds")


def store(database: Database, batch: Batch) -> None:
    """Write every record of the batch, in place of any stored record with the same key."""
    results = _store_results(database, batch.results)
    new_tasks = [result.task.instance_id for result in results if result.task]
    store_reviews(database, batch.reviews, new_tasks)
    repo_rows.store_new_repos(database, batch.repos)
    repo_rows.store_repo_updates(database, batch.repo_updates)
    repo_rows.store_repo_choices(database, batch.repo_choices)
    for hour in batch.hours:
        _store_hour(database, hour, [hint for hint in batch.hints if hint.hour == hour.hour])
    delete(database, "llm_calls", "call_id", [call.call_id for call in batch.llm_calls])
    insert(database, "llm_calls", batch.llm_calls)
    _store_judgements(database, batch.judgements, results)
    _store_grades(database, batch)
    _store_published(database, batch.published)
    _store_rechecks(database, batch.rechecks)
    delete(database, "releases", "version", batch.releases)
    insert(database, "releases", ({"version": version} for version in batch.releases))
    delete(database, "winbench_samples", _SAMPLE_KEY, [each.key for each in batch.win_samples])
    insert(database, "winbench_samples", batch.win_samples)


def _store_results(database: Database, arriving: list[Result]) -> list[Result]:
    """Store each candidate's last result, and return those that were stored whole."""
    latest = {result.candidate.instance_id: result for result in arriving}
    changes = protect_earlier_outcomes(database, list(latest.values()))
    results = changes.results
    replaced = [result.candidate.instance_id for result in results]
    for table in _TABLES_OF_AN_ATTEMPT:
        delete(database, table, "instance_id", replaced)

    candidates = [result.candidate for result in results] + changes.candidates
    delete(database, "candidates", "instance_id", [each.instance_id for each in candidates])
    insert(database, "candidates", candidates, stamped=True)
    insert(database, "tasks", (result.task for result in results if result.task))

    logs: list[dict[str, Any]] = []
    stages: list[dict[str, Any]] = []
    for result in results:
        logs += _numbered_rows(result.candidate.instance_id, result.logs)
        stages += _numbered_rows(result.candidate.instance_id, result.stages)
    insert(database, "logs", logs)
    insert(database, "stages", stages)
    return results


def _numbered_rows(instance_id: str, records: Sequence[Record]) -> Iterator[dict[str, Any]]:
    for position, record in enumerate(records, 1):
        yield {"instance_id": instance_id, "position": position, **record.model_dump()}


def _store_judgements(database: Database, of_repos: list[Judgement], results: list[Result]) -> None:
    judgements = list(of_repos)
    for result in results:
        judgements += result.judgements
    delete(database, "judgements", "subject", [judgement.subject for judgement in judgements])
    insert(database, "judgements", judgements)


def _store_grades(database: Database, batch: Batch) -> None:
    grade_keys = [grade.key for grade in batch.grades]
    delete(database, "grades", _GRADE_KEY, batch.replaced_grades + grade_keys)
    insert(database, "grades", batch.grades)
    submission_keys = [submission.key for submission in batch.submissions]
    delete(database, "submissions", _GRADE_KEY, batch.replaced_grades + submission_keys)
    insert(database, "submissions", batch.submissions)


def _store_published(database: Database, published: list[Published]) -> None:
    """Store each image's name in a registry, or forget the name if the image is gone from there."""
    delete(database, "published", "local_image", [each.local_image for each in published])
    insert(database, "published", (each for each in published if each.image))


def _store_rechecks(database: Database, rechecks: list[Recheck]) -> None:
    """Store each task's last recheck, and count the days on which its recipe has not built."""
    delete(database, "rechecks", "instance_id", [recheck.instance_id for recheck in rechecks])
    insert(database, "rechecks", rechecks)
    for recheck in rechecks:
        if recheck.outcome == Outcome.ENV_FAILED:
            database.execute(
                "INSERT INTO store.failed_builds SELECT ?, ?::DATE EXCEPT FROM store.failed_builds",
                [recheck.instance_id, recheck.checked_at.astimezone(UTC).date()],
            )
        elif recheck.outcome != Outcome.ERROR:
            delete(database, "failed_builds", "instance_id", [recheck.instance_id])


def _store_hour(database: Database, hour: ArchiveHour, hints: list[Hint]) -> None:
    """Store an archive hour and its hints, unless a fuller reading of that hour is stored."""
    fuller = "SELECT 1 FROM store.archive_hours WHERE hour = ? AND (events, whole) > (?, ?)"
    if database.execute(fuller, [hour.hour, hour.events, hour.whole]).fetchall():
        return
    database.execute("DELETE FROM store.archive_hours WHERE hour = ?", [hour.hour])
    database.execute(
        "DELETE FROM store.hints WHERE hour = ? OR stored_at < now() - to_days(?)",
        [hour.hour, HINT_DAYS],
    )
    insert(database, "archive_hours", [hour])
    insert(database, "hints", hints, stamped=True)
