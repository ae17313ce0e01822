"""Keeping a candidate's outcome, task, logs and stage times when a retry fails on our side."""

from typing import NamedTuple

from duckdb import DuckDBPyConnection as Database

from bugquarry.records import Candidate, Outcome, Result
from warehouse.writing import delete, insert


class ResultChanges(NamedTuple):
    """What to write to the warehouse for some arriving results."""

    results: list[Result]
    """These replace all that is stored of their candidates."""
    candidates: list[Candidate]
    """These replace only the candidate's row. Its logs and stage times stay."""


def protect_earlier_outcomes(database: Database, arriving: list[Result]) -> ResultChanges:
    """Return what to store of these results, and save the outcomes that a retry may need back.

    A retry first makes a candidate pending again. Its earlier outcome is saved then, and is
    restored if the attempt ends in `error`. A verified candidate never becomes pending or `error`.
    """
    ids = [result.candidate.instance_id for result in arriving if _is_undecided(result)]
    saved = _saved_candidates(database, ids)
    earlier = _finished_candidates(database, ids) | saved
    changes = ResultChanges([], [])
    to_save = []
    failed = []
    for result in arriving:
        candidate = result.candidate
        before = earlier.get(candidate.instance_id)
        if before and before.outcome == Outcome.VERIFIED:
            continue
        if not before or not _is_same_fix(before, candidate):
            changes.results.append(result)
        elif candidate.outcome == Outcome.ERROR:
            changes.candidates.append(before)
            failed.append(candidate.instance_id)
        else:
            changes.candidates.append(candidate)
            if candidate.instance_id not in saved:
                to_save.append(before)
    _save_candidates(database, to_save)
    _record_failed_retries(database, failed)
    return changes


def _is_undecided(result: Result) -> bool:
    """Return whether a result leaves open what becomes of its candidate.

    Triage labels a fix `needs_test` before a model has tried it. Such a result has no logs.
    """
    outcome = result.candidate.outcome
    if outcome == Outcome.NEEDS_TEST:
        return not result.logs
    return outcome in (Outcome.PENDING, Outcome.ERROR)


def _is_same_fix(one: Candidate, other: Candidate) -> bool:
    """Return whether both have the same commits and statement, so that one outcome fits both."""
    fields = ("base_commit", "fix_commit", "problem_statement")
    return all(getattr(one, field) == getattr(other, field) for field in fields)


def _finished_candidates(database: Database, ids: list[str]) -> dict[str, Candidate]:
    """Return those with an outcome worth restoring. Being a duplicate of another fix is not one."""
    if not ids:
        return {}
    table = database.sql(
        "FROM store.candidates WHERE outcome NOT IN ('pending', 'error')"
        " AND NOT (outcome = 'filtered' AND starts_with(reason, 'it repeats the fix of '))"
        " AND instance_id IN (SELECT unnest(?::VARCHAR[]))",
        params=[ids],
    ).to_arrow_table()
    return {row["instance_id"]: Candidate(**row) for row in table.to_pylist()}


def _saved_candidates(database: Database, ids: list[str]) -> dict[str, Candidate]:
    if not ids:
        return {}
    query = "FROM store.before_retry WHERE instance_id IN (SELECT unnest(?::VARCHAR[]))"
    found = database.execute(query, [ids]).fetchall()
    return {name: Candidate.model_validate_json(text) for name, text in found}


def _save_candidates(database: Database, candidates: list[Candidate]) -> None:
    rows = (
        {"instance_id": candidate.instance_id, "candidate": candidate.model_dump_json()}
        for candidate in candidates
    )
    insert(database, "before_retry", rows)


def _record_failed_retries(database: Database, ids: list[str]) -> None:
    if not ids:
        return
    delete(database, "before_retry", "instance_id", ids)
    delete(database, "failed_retries", "instance_id", ids)
    database.execute("INSERT INTO store.failed_retries SELECT unnest(?::VARCHAR[]), now()", [ids])
