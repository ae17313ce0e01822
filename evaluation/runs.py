"""Blank grades, and the digests that say when an earlier verdict can be reused."""

import hashlib
import json
from collections.abc import Sequence
from datetime import UTC, datetime

from bugquarry.records import Grade, Prediction, Task
from bugquarry.settings import Settings

METHOD = 2
"""Raise it when a change to grading could alter a verdict, so that older ones are not reused."""
_TASK_FIELDS = {"track", "category", "patch_lines", "merged_at"}
_PREDICTION_FIELDS = set(Prediction.model_fields) - {"patch"}
_NOT_OF_THE_VERDICT = _TASK_FIELDS | _PREDICTION_FIELDS | {"run", "issue_days", "task_digest"}


def ungraded(prediction: Prediction, task: Task, run: str, settings: Settings) -> Grade:
    """Return a prediction's grade before any test has run, with the status `error`.

    An empty or oversized patch needs no test, and has its verdict at once.
    """
    decides_the_verdict = [
        METHOD,
        prediction.patch,
        task.patch,
        task.dockerfile,
        task.eval_script,
        task.FAIL_TO_PASS,
        task.PASS_TO_PASS,
        settings.run_timeout,
        settings.memory_mb,
        settings.max_processes,
        settings.max_patch_mb,
    ]
    grade = Grade(
        **dict(prediction),
        **task.model_dump(include=_TASK_FIELDS),
        issue_days=days_open(task.issue_opened_at, task.merged_at),
        run=run,
        graded_at=datetime.now(UTC),
        digest=_digest(decides_the_verdict),
        task_digest=task.digest,
    )
    if not prediction.patch.strip():
        return grade.but(status="empty", graded_reward=0, reason="the patch is empty")
    if len(prediction.patch) > settings.max_patch_mb * 1e6 and prediction.patch != task.patch:
        reason = f"the patch is too large: max_patch_mb is {settings.max_patch_mb:g}"
        return grade.but(status="unresolved", graded_reward=0, reason=reason, patch="")
    return grade


def with_verdict_of(grade: Grade, earlier: Grade | None) -> Grade:
    """Return the grade with the verdict of an earlier one of the same digest, if there is one."""
    if earlier is None:
        return grade
    return earlier.but(**grade.model_dump(include=_NOT_OF_THE_VERDICT))


def days_open(opened_at: datetime | None, merged_at: datetime) -> float | None:
    """Return how long an issue waited for its fix, if its date is known."""
    if opened_at is None:
        return None
    return round((merged_at - opened_at).total_seconds() / 86400, 2)


def text_digest(text: str) -> str:
    return _digest([text])


def _digest(values: Sequence[object]) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()
