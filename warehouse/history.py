"""What the candidates that this home has built have taken, and what they gave."""

from pathlib import Path

from bugquarry.records import Record
from warehouse.database import open_warehouse, rows

_BUILT = """
    SELECT repo, language, model, count(*) AS candidates,
           count(*) FILTER (outcome = 'verified') AS tasks,
           sum(seconds) AS seconds, sum(cost_usd) AS cost_usd
    FROM candidates LEFT JOIN (
        SELECT instance_id, arg_max(model, called_at) AS model FROM llm_calls GROUP BY 1
    ) USING (instance_id)
    WHERE seconds > 0 AND outcome NOT IN ('pending', 'error')
      AND (env_built OR outcome IN ('env_failed', 'not_relevant'))
    GROUP BY ALL
"""


class Built(Record):
    """The sums for one repository and language, under one model or none."""

    repo: str
    language: str | None
    model: str | None
    candidates: int
    tasks: int
    seconds: float
    cost_usd: float


def built(home: Path) -> list[Built]:
    with open_warehouse(home) as database:
        return [Built(**row) for row in rows(database, _BUILT)]


def task_images(home: Path) -> set[str]:
    """Return the local tag of each task's image."""
    with open_warehouse(home) as database:
        return {row["image"] for row in rows(database, "SELECT image FROM store.tasks")}
