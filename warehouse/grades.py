"""The queries for stored grades and submissions."""

from pathlib import Path

from bugquarry.records import Grade, Record, Submission
from warehouse.database import open_warehouse, rows

_OF_MODELS_OR_PATH = "(model IN (SELECT unnest(?::VARCHAR[])) OR starts_with(run, ?))"


class SolveRate(Record):
    """How the graded runs of all agents have fared on one form of a task."""

    instance_id: str
    task_digest: str
    attempts: int
    resolved: int
    solve_rate: float
    graded_reward: float | None


def solve_rates(home: Path, ids: list[str] | None) -> list[SolveRate]:
    """Return the rates of these tasks, or else of all that were graded."""
    query = "FROM store.solve_rates WHERE $1::VARCHAR[] IS NULL OR list_contains($1, instance_id)"
    with open_warehouse(home) as database:
        return [SolveRate(**row) for row in rows(database, query, ids)]


def with_patches(home: Path, ids: list[str]) -> list[Grade]:
    """Return every run's grades on these tasks, whole."""
    query = "FROM grades WHERE instance_id IN (SELECT unnest(?::VARCHAR[])) ORDER BY model, run"
    with open_warehouse(home) as database:
        return [Grade(**row) for row in rows(database, query, ids)]


def reusable(home: Path, digests: list[str]) -> dict[str, Grade]:
    """Return the latest grade with each of these digests, from whichever run, errors aside."""
    query = (
        "FROM grades WHERE status <> 'error' AND digest IN (SELECT unnest(?::VARCHAR[]))"
        " ORDER BY graded_at, judged_by NULLS FIRST"
    )
    with open_warehouse(home) as database:
        return {row["digest"]: Grade(**row) for row in rows(database, query, digests)}


def on_tasks(home: Path, ids: list[str]) -> tuple[list[Grade], list[Submission]]:
    """Return every run's grades on these tasks, without their long texts, and its submissions."""
    where = "WHERE instance_id IN (SELECT unnest(?::VARCHAR[])) ORDER BY model, run, instance_id"
    short = "SELECT * REPLACE ('' AS patch, '' AS log) FROM grades"
    with open_warehouse(home) as database:
        grades = rows(database, f"{short} {where}", ids)
        submissions = rows(database, f"FROM store.submissions {where}", ids)
    return [Grade(**row) for row in grades], [Submission(**row) for row in submissions]


def of_run(home: Path, model: str, run: str) -> tuple[list[Grade], list[Submission]]:
    """Return all that is stored of one run."""
    where = "WHERE model = ? AND run = ?"
    with open_warehouse(home) as database:
        grades = rows(database, f"FROM grades {where}", model, run)
        submissions = rows(database, f"FROM store.submissions {where}", model, run)
    return [Grade(**row) for row in grades], [Submission(**row) for row in submissions]


def submitted_patches(home: Path, models: list[str], path: str) -> list[Submission | Grade]:
    """Return a record of each patch that these models, or any file at this path, submitted.

    That is its submission; or its grade, if it is from before submissions were recorded.
    """
    recorded = f"FROM store.submissions WHERE patch_digest IS NOT NULL AND {_OF_MODELS_OR_PATH}"
    older = (
        "SELECT * REPLACE ('' AS log) FROM grades"
        f" ANTI JOIN store.submissions USING (model, run, instance_id) WHERE {_OF_MODELS_OR_PATH}"
    )
    with open_warehouse(home) as database:
        submissions = [Submission(**row) for row in rows(database, recorded, models, path)]
        grades = [Grade(**row) for row in rows(database, older, models, path)]
    return [*submissions, *grades]
