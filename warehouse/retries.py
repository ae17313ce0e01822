"""Keeping a candidate's outcome, task and logs when another attempt at it fails on our side."""

from typing import NamedTuple

from duckdb import DuckDBPyConnection as Database

from bugquarry.records import Candidate, Outcome, Result
from warehouse.writing import delete, insert

_UNFINISHED = (Outcome.PENDING, Outcome.ERROR)


class Changes(NamedTuple):
    results: list[Result]
    """These replace all that is stored of their candidates."""
    candidates: list[Candidate]
    """These replace only the candidate's row. Its logs stay."""


def sparing_earlier_outcomes(database: Database, arriving: list[Result]) -> Changes:
    """Return what to store of these results.

    A retry first makes a candidate wait again. Its earlier outcome is then set aside, and comes
    back if the attempt ends in `error`. A verified candidate never waits or errs.
    """
    ids = [each.candidate.instance_id for each in arriving if _has_no_verdict(each)]
    set_aside = _set_aside(database, ids)
    earlier = _finished(database, ids) | set_aside
    changes = Changes([], [])
    to_set_aside = []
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
            if candidate.instance_id not in set_aside:
                to_set_aside.append(before)
    _note(database, to_set_aside, failed)
    return changes


def _has_no_verdict(result: Result) -> bool:
    """Rules label a fix `needs_test` before a model has tried it, so that too only waits."""
    outcome = result.candidate.outcome
    return outcome in _UNFINISHED or (outcome == Outcome.NEEDS_TEST and not result.logs)


def _is_same_fix(one: Candidate, other: Candidate) -> bool:
    """An outcome says nothing of other commits, or of another statement."""
    fields = ("base_commit", "fix_commit", "problem_statement")
    return all(getattr(one, field) == getattr(other, field) for field in fields)


def _finished(database: Database, ids: list[str]) -> dict[str, Candidate]:
    """Return those with an outcome to come back to. Being a copy of another fix is not one."""
    if not ids:
        return {}
    found = database.sql(
        "FROM store.candidates WHERE outcome NOT IN ('pending', 'error')"
        " AND NOT (outcome = 'filtered' AND starts_with(reason, 'it repeats the fix of '))"
        " AND instance_id IN (SELECT unnest(?::VARCHAR[]))",
        params=[ids],
    ).to_arrow_table()
    return {row["instance_id"]: Candidate(**row) for row in found.to_pylist()}


def _set_aside(database: Database, ids: list[str]) -> dict[str, Candidate]:
    if not ids:
        return {}
    query = "FROM store.before_retry WHERE instance_id IN (SELECT unnest(?::VARCHAR[]))"
    found = database.execute(query, [ids]).fetchall()
    return {name: Candidate.model_validate_json(text) for name, text in found}


def _note(database: Database, to_set_aside: list[Candidate], failed: list[str]) -> None:
    rows = (
        {"instance_id": each.instance_id, "candidate": each.model_dump_json()}
        for each in to_set_aside
    )
    insert(database, "before_retry", rows)
    if failed:
        delete(database, "before_retry", "instance_id", failed)
        delete(database, "failed_retries", "instance_id", failed)
        database.execute(
            "INSERT INTO store.failed_retries SELECT unnest(?::VARCHAR[]), now()", [failed]
        )
