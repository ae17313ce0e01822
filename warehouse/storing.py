"""A spool batch into the tables. Storing one twice changes nothing."""

from collections.abc import Iterable, Sequence
from typing import Any

from duckdb import DuckDBPyConnection as Database

from bugquarry.records import ArchiveHour, Hint, Record, Repo, Result
from warehouse.spool import Batch

HINT_DAYS = 14


def store(database: Database, batch: Batch) -> None:
    _results(database, batch.results)
    _new_repos(database, batch.repos)
    _repo_updates(database, batch.repo_updates)
    for hour in batch.hours:
        _hour(database, hour, [hint for hint in batch.hints if hint.hour == hour.hour])
    _delete(database, "llm_calls", "call_id", [call.call_id for call in batch.llm_calls])
    _insert(database, "llm_calls", batch.llm_calls)
    judgements = [*batch.judgements, *(j for result in batch.results for j in result.judgements)]
    _delete(database, "judgements", "subject", [judgement.subject for judgement in judgements])
    _insert(database, "judgements", judgements)
    keys = batch.replaced_grades + [grade.key for grade in batch.grades]
    _delete(database, "grades", "concat_ws(chr(10), model, run, instance_id)", keys)
    _insert(database, "grades", batch.grades)
    _delete(database, "published", "local_image", [each.local_image for each in batch.published])
    _insert(database, "published", (each for each in batch.published if each.image))
    _delete(database, "rechecks", "instance_id", [each.instance_id for each in batch.rechecks])
    _insert(database, "rechecks", batch.rechecks)
    keys = [sample.key for sample in batch.win_samples]
    _delete(database, "winbench_samples", "concat_ws(chr(10), run, task, sample)", keys)
    _insert(database, "winbench_samples", batch.win_samples)


def _results(database: Database, arriving: list[Result]) -> None:
    results = {result.candidate.instance_id: result for result in arriving}
    for table in ("candidates", "tasks", "logs"):
        _delete(database, table, "instance_id", list(results))
    logs = (
        {"instance_id": name, "position": position, **entry.model_dump()}
        for name, result in results.items()
        for position, entry in enumerate(result.logs, 1)
    )
    _insert(database, "candidates", (r.candidate for r in results.values()), stamped=True)
    _insert(database, "tasks", (r.task for r in results.values() if r.task))
    _insert(database, "logs", logs)


def _new_repos(database: Database, repos: list[Repo]) -> None:
    """GitHub's names ignore case. One that was only mined by hand may yet join the schedule."""
    if waiting := [repo.repo.lower() for repo in repos if repo.status == "waiting"]:
        database.execute(
            "UPDATE store.repos SET status = 'waiting'"
            " WHERE status = 'named' AND lower(repo) IN (SELECT unnest(?))",
            [waiting],
        )
    unknown = "WHERE lower(repo) NOT IN (SELECT lower(repo) FROM store.repos)"
    _insert(database, "repos", {repo.repo.lower(): repo for repo in repos}.values(), unknown)


def _repo_updates(database: Database, repos: list[Repo]) -> None:
    for repo in repos:
        database.execute(  # What is still to be fetched must be fetched by the new name.
            "UPDATE store.candidates SET repo = $1 WHERE outcome = 'error' AND clone = ''"
            " AND repo IN (SELECT repo FROM store.repos WHERE github_id = $2 AND repo <> $1)",
            [repo.repo, repo.github_id],
        )
        gone = "DELETE FROM store.repos WHERE lower(repo) = lower(?) OR github_id = ?"
        database.execute(gone, [repo.repo, repo.github_id])
        _insert(database, "repos", [repo])


def _hour(database: Database, hour: ArchiveHour, hints: list[Hint]) -> None:
    """Of two readings of an hour, the fuller one stays."""
    fuller = "SELECT 1 FROM store.archive_hours WHERE hour = ? AND (events, whole) > (?, ?)"
    if database.execute(fuller, [hour.hour, hour.events, hour.whole]).fetchall():
        return
    database.execute("DELETE FROM store.archive_hours WHERE hour = ?", [hour.hour])
    stale = "DELETE FROM store.hints WHERE hour = ? OR stored_at < now() - to_days(?)"
    database.execute(stale, [hour.hour, HINT_DAYS])
    _insert(database, "archive_hours", [hour])
    _insert(database, "hints", hints, stamped=True)


def _delete(database: Database, table: str, column: str, values: Sequence[str]) -> None:
    if values:
        gone = f"DELETE FROM store.{table} WHERE {column} IN (SELECT unnest(?))"
        database.execute(gone, [values])


def _insert(
    database: Database,
    table: str,
    records: Iterable[Record | dict[str, Any]],
    where: str = "",
    *,
    stamped: bool = False,
) -> None:
    if rows := [each if isinstance(each, dict) else each.model_dump() for each in records]:
        import pyarrow

        columns = "*, now() AS stored_at" if stamped else "*"
        database.register("arriving", pyarrow.Table.from_pylist(rows))
        database.execute(
            f"INSERT INTO store.{table} BY NAME SELECT {columns} FROM arriving {where}"
        )
        database.unregister("arriving")
