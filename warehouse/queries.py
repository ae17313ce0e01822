"""The queries that commands and flows run against the warehouse."""

from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from bugquarry.errors import BugquarryError, UsageError
from bugquarry.records import (
    UNPROVED,
    Candidate,
    Judgement,
    LogEntry,
    Outcome,
    Record,
    Result,
    StageTime,
    Task,
)
from warehouse.database import FILE_NAME, Database, open_warehouse, rows

VIEWS = (
    "repos, archive_hours, candidates, tasks, logs, stages, judgements, llm_calls, grades, "
    "solve_rates, rechecks and winbench_samples"
)


class Funnel(Record):
    """How many repositories and candidates have reached each step towards a task."""

    repos: int
    candidates: int
    env_built: int
    tasks: int
    seconds: float
    cost_usd: float
    outcomes: dict[Outcome, int]


class QueryResult(NamedTuple):
    columns: list[str]
    rows: list[tuple[Any, ...]]


def funnel(home: Path) -> Funnel:
    """Return the totals that `status` shows."""
    with open_warehouse(home) as database:
        (totals,) = rows(
            database,
            "SELECT (SELECT count(*) FROM store.repos) AS repos, count(*) AS candidates,"
            " count(*) FILTER (env_built) AS env_built, (SELECT count(*) FROM tasks) AS tasks,"
            " round(coalesce(sum(seconds), 0), 1) AS seconds,"
            " (SELECT coalesce(sum(cost_usd), 0) FROM llm_calls) AS cost_usd FROM candidates",
        )
        counts = dict(
            database.execute("SELECT outcome, count(*) FROM candidates GROUP BY 1").fetchall()
        )
    outcomes = {outcome: counts[outcome] for outcome in Outcome if outcome in counts}
    return Funnel(**totals, outcomes=outcomes)


def candidates_named(home: Path, ids: Iterable[str]) -> dict[str, Candidate]:
    """Return, by id, those of these candidates that are stored."""
    found = _candidates(home, "instance_id", ids)
    return {candidate.instance_id: candidate for candidate in found}


def candidates_with(home: Path, outcomes: Iterable[Outcome]) -> list[Candidate]:
    """Return the candidates with any of these outcomes, newest first."""
    return _candidates(home, "outcome", map(str, outcomes))


def queue(home: Path, limit: int, *, has_agent: bool = False) -> list[Candidate]:
    """Return the candidates that the schedule is to build next.

    Pending ones come first. Next are those that waited for a model, and those that only keyword
    rules called irrelevant. Last are the errors that are at least six hours old.
    """
    query = (
        "FROM store.candidates WHERE clone <> '' AND (outcome = 'pending'"
        " OR outcome = 'not_relevant' AND instance_id IN"
        " (SELECT subject FROM store.judgements"
        " WHERE question = 'harness' AND judged_by = 'rules')"
        " OR tried_by IS NULL AND outcome IN (SELECT unnest(?::VARCHAR[])) AND instance_id NOT IN"
        " (SELECT instance_id FROM store.failed_retries WHERE failed_at > now() - INTERVAL 6 HOURS)"
        " OR outcome = 'error' AND stored_at < now() - INTERVAL 6 HOURS)"
        " ORDER BY outcome = 'error', outcome <> 'pending', stored_at, instance_id LIMIT ?"
    )
    unproved = list(map(str, UNPROVED)) if has_agent else []
    with open_warehouse(home) as database:
        return [Candidate(**row) for row in rows(database, query, unproved, limit)]


def spending(home: Path) -> list[dict[str, Any]]:
    """Return the totals of model calls by day and purpose, newest first."""
    query = (
        "SELECT called_at::DATE::VARCHAR AS day, purpose, count(*) AS calls,"
        " sum(input_tokens + output_tokens)::BIGINT AS tokens, round(sum(cost_usd), 4) AS dollars"
        " FROM llm_calls GROUP BY ALL ORDER BY day DESC, purpose LIMIT 60"
    )
    with open_warehouse(home) as database:
        return rows(database, query)


def judgements_with_votes(home: Path) -> list[Judgement]:
    """Return the judgements that had more than one vote."""
    with open_warehouse(home) as database:
        return [Judgement(**row) for row in rows(database, "FROM judgements WHERE len(votes) > 1")]


def _candidates(home: Path, column: str, values: Iterable[str]) -> list[Candidate]:
    query = (
        f"FROM candidates WHERE {column} IN (SELECT unnest(?::VARCHAR[]))"
        " ORDER BY merged_at DESC, instance_id"
    )
    with open_warehouse(home) as database:
        return [Candidate(**row) for row in rows(database, query, list(values))]


def due_for_recheck(home: Path, ids: list[str], limit: int, days_to_fail: int) -> list[str]:
    """Return up to `limit` of these tasks: those that were verified longest ago.

    A task whose recipe has begun to fail comes first, once a day, up to `days_to_fail` days.
    """
    query = (
        "SELECT instance_id FROM store.candidates LEFT JOIN rechecks USING (instance_id)"
        " WHERE candidates.outcome = 'verified' AND instance_id IN (SELECT unnest(?::VARCHAR[]))"
        " ORDER BY instance_id NOT IN (SELECT instance_id FROM store.failed_builds"
        " GROUP BY 1 HAVING count(*) < ? AND max(day) < current_date),"
        " greatest(stored_at, checked_at), instance_id LIMIT ?"
    )
    with open_warehouse(home) as database:
        return [name for (name,) in database.execute(query, [ids, days_to_fail, limit]).fetchall()]


def days_of_failed_builds(home: Path, name: str) -> set[date]:
    """Return the days on which a task's recipe has failed to build, since it last built."""
    query = "SELECT day FROM store.failed_builds WHERE instance_id = ?"
    with open_warehouse(home) as database:
        return {day for (day,) in database.execute(query, [name]).fetchall()}


def result_of(home: Path, name: str) -> Result:
    """Return all that is recorded of a candidate. The end of its id will do, if it is unique."""
    task_query = "FROM tasks WHERE instance_id = ?"
    log_query = "FROM logs WHERE instance_id = ? ORDER BY position"
    judgement_query = "FROM judgements WHERE subject = ? ORDER BY question"
    stage_query = "FROM store.stages WHERE instance_id = ? ORDER BY position"
    with open_warehouse(home) as database:
        candidate = Candidate(**find_row(database, "candidates", name, home))
        key = candidate.instance_id
        tasks = [Task(**row) for row in rows(database, task_query, key)]
        return Result(
            candidate=candidate,
            task=tasks[0] if tasks else None,
            logs=[LogEntry(**row) for row in rows(database, log_query, key)],
            judgements=[Judgement(**row) for row in rows(database, judgement_query, key)],
            stages=[StageTime(**row) for row in rows(database, stage_query, key)],
        )


def find_row(database: Database, view: str, name: str, place: Path) -> dict[str, Any]:
    """Return the one row whose id is `name` or ends with it, or raise with suggestions.

    The view is `candidates` or `tasks`, and `place` is the home or the release that it shows.
    """
    matches = rows(database, f"FROM {view} WHERE instance_id = ?", name)
    if not matches:
        by_ending = (
            f"FROM {view} WHERE ends_with(lower(instance_id), lower($1))"
            " AND left(right(instance_id, length($1) + 1), 1) IN ('-', '_') LIMIT 2"
        )
        matches = rows(database, by_ending, name)
    if len(matches) == 1:
        return matches[0]

    how_many = "More than one"
    if not matches:
        how_many = "No"
        nearest = f"SELECT instance_id FROM {view} ORDER BY levenshtein(instance_id, ?) LIMIT 3"
        matches = rows(database, nearest, name)
    suggestions = " or ".join(row["instance_id"] for row in matches)
    remedy = f"Did you mean {suggestions}?" if suggestions else "Nothing is mined there yet."
    noun = view.removesuffix("s")
    raise BugquarryError(f"{how_many} {noun} in {place} is called {name}. {remedy}")


def ask(home: Path, query: str) -> QueryResult:
    """Run a user's own query, which may only read."""
    with open_warehouse(home, slow_reader=True) as database:
        try:
            statements = database.extract_statements(query)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                raise UsageError("sql is read-only and takes one query, such as a SELECT.")
            database.execute("BEGIN TRANSACTION READ ONLY")
            result = database.execute(statements[0])
            return QueryResult([column[0] for column in result.description], result.fetchall())
        except duckdb.Error as error:
            if isinstance(error, duckdb.IOException) and FILE_NAME in str(error):
                raise  # The warehouse is damaged, and the query is not at fault.
            raise UsageError(f"{error}\nThe views are {VIEWS}.") from None
