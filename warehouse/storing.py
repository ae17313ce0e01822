"""A spool batch into the tables. Storing one twice changes nothing."""

from datetime import UTC

from duckdb import DuckDBPyConnection as Database

from bugquarry.records import ArchiveHour, Hint, Outcome, Recheck, Repo, Result
from warehouse.retries import sparing_earlier_outcomes
from warehouse.spool import Batch
from warehouse.writing import delete, insert

HINT_DAYS = 14


def store(database: Database, batch: Batch) -> None:
    results = _results(database, batch.results)
    _new_repos(database, batch.repos)
    _repo_updates(database, batch.repo_updates)
    for hour in batch.hours:
        _hour(database, hour, [hint for hint in batch.hints if hint.hour == hour.hour])
    delete(database, "llm_calls", "call_id", [call.call_id for call in batch.llm_calls])
    insert(database, "llm_calls", batch.llm_calls)
    judgements = [*batch.judgements, *(j for result in results for j in result.judgements)]
    delete(database, "judgements", "subject", [judgement.subject for judgement in judgements])
    insert(database, "judgements", judgements)
    keys = batch.replaced_grades + [grade.key for grade in batch.grades]
    delete(database, "grades", "concat_ws(chr(10), model, run, instance_id)", keys)
    insert(database, "grades", batch.grades)
    keys = batch.replaced_grades + [each.key for each in batch.submissions]
    delete(database, "submissions", "concat_ws(chr(10), model, run, instance_id)", keys)
    insert(database, "submissions", batch.submissions)
    delete(database, "published", "local_image", [each.local_image for each in batch.published])
    insert(database, "published", (each for each in batch.published if each.image))
    _rechecks(database, batch.rechecks)
    delete(database, "releases", "version", batch.releases)
    insert(database, "releases", ({"version": version} for version in batch.releases))
    keys = [sample.key for sample in batch.win_samples]
    delete(database, "winbench_samples", "concat_ws(chr(10), run, task, sample)", keys)
    insert(database, "winbench_samples", batch.win_samples)


def _results(database: Database, arriving: list[Result]) -> list[Result]:
    """Store each candidate's last result, and return those that were stored."""
    latest = {result.candidate.instance_id: result for result in arriving}
    results, retrying = sparing_earlier_outcomes(database, list(latest.values()))
    replaced = [result.candidate.instance_id for result in results]
    for table in ("tasks", "upgraded", "logs", "before_retry", "failed_builds"):
        delete(database, table, "instance_id", replaced)
    candidates = [*(result.candidate for result in results), *retrying]
    delete(database, "candidates", "instance_id", [each.instance_id for each in candidates])
    logs = (
        {"instance_id": result.candidate.instance_id, "position": position, **entry.model_dump()}
        for result in results
        for position, entry in enumerate(result.logs, 1)
    )
    insert(database, "candidates", candidates, stamped=True)
    insert(database, "tasks", (result.task for result in results if result.task))
    insert(database, "logs", logs)
    return results


def _rechecks(database: Database, rechecks: list[Recheck]) -> None:
    """Store each task's last recheck, and count the days on which its recipe has not built."""
    delete(database, "rechecks", "instance_id", [each.instance_id for each in rechecks])
    insert(database, "rechecks", rechecks)
    for each in rechecks:
        if each.outcome == Outcome.ENV_FAILED:
            failure = [each.instance_id, each.checked_at.astimezone(UTC).date()]
            database.execute(
                "INSERT INTO store.failed_builds SELECT ?, ?::DATE EXCEPT FROM store.failed_builds",
                failure,
            )
        elif each.outcome != Outcome.ERROR:
            delete(database, "failed_builds", "instance_id", [each.instance_id])


def _new_repos(database: Database, repos: list[Repo]) -> None:
    """GitHub's names ignore case. One that was only mined by hand may yet join the schedule."""
    if waiting := [repo.repo.lower() for repo in repos if repo.status == "waiting"]:
        database.execute(
            "UPDATE store.repos SET status = 'waiting'"
            " WHERE status = 'named' AND lower(repo) IN (SELECT unnest(?))",
            [waiting],
        )
    unknown = "WHERE lower(repo) NOT IN (SELECT lower(repo) FROM store.repos)"
    insert(database, "repos", {repo.repo.lower(): repo for repo in repos}.values(), unknown)


def _repo_updates(database: Database, repos: list[Repo]) -> None:
    for repo in repos:
        database.execute(  # What is still to be fetched must be fetched by the new name.
            "UPDATE store.candidates SET repo = $1 WHERE outcome = 'error' AND clone = ''"
            " AND repo IN (SELECT repo FROM store.repos WHERE github_id = $2 AND repo <> $1)",
            [repo.repo, repo.github_id],
        )
        gone = "DELETE FROM store.repos WHERE lower(repo) = lower(?) OR github_id = ?"
        database.execute(gone, [repo.repo, repo.github_id])
        insert(database, "repos", [repo])


def _hour(database: Database, hour: ArchiveHour, hints: list[Hint]) -> None:
    """Of two readings of an hour, the fuller one stays."""
    fuller = "SELECT 1 FROM store.archive_hours WHERE hour = ? AND (events, whole) > (?, ?)"
    if database.execute(fuller, [hour.hour, hour.events, hour.whole]).fetchall():
        return
    database.execute("DELETE FROM store.archive_hours WHERE hour = ?", [hour.hour])
    stale = "DELETE FROM store.hints WHERE hour = ? OR stored_at < now() - to_days(?)"
    database.execute(stale, [hour.hour, HINT_DAYS])
    insert(database, "archive_hours", [hour])
    insert(database, "hints", hints, stamped=True)
