"""Which grades a run needs, and which earlier verdicts it can reuse."""

import hashlib
import json
from collections.abc import Sequence
from datetime import UTC, datetime

from bugquarry.records import Grade, Prediction, Task
from bugquarry.settings import Settings

METHOD = 2
"""Raise it when a change to grading could alter a verdict, so that older ones are not reused."""
_FACETS = {"track", "category", "patch_lines", "merged_at"}
_OWN = {*Prediction.model_fields, *_FACETS, "run", "issue_days", "task_digest"} - {"patch"}


def ungraded(prediction: Prediction, task: Task, run: str, settings: Settings) -> Grade:
    """An empty or oversized patch has its verdict at once. Any other is an `error` so far."""
    decisive = [
        *(METHOD, prediction.patch, task.patch, task.dockerfile, task.eval_script),
        *(task.FAIL_TO_PASS, task.PASS_TO_PASS),
        *(settings.run_timeout, settings.memory_mb, settings.max_processes, settings.max_patch_mb),
    ]
    grade = Grade(
        **dict(prediction),
        **task.model_dump(include=_FACETS),
        issue_days=days_open(task.issue_opened_at, task.merged_at),
        run=run,
        graded_at=datetime.now(UTC),
        digest=_digest(decisive),
        task_digest=task_digest(task),
    )
    if not prediction.patch.strip():
        return grade.but(status="empty", reason="the patch is empty")
    if len(prediction.patch) > settings.max_patch_mb * 1e6 and prediction.patch != task.patch:
        reason = f"the patch is too large: max_patch_mb is {settings.max_patch_mb:g}"
        return grade.but(status="unresolved", reason=reason, patch="")
    return grade


def reusing(grade: Grade, earlier: Grade | None) -> Grade:
    """With the verdict of an earlier grade of the same digest."""
    return earlier.but(**grade.model_dump(include=_OWN)) if earlier else grade


def days_open(opened_at: datetime | None, merged_at: datetime) -> float | None:
    """Return how long an issue waited for its fix, if its date is known."""
    if opened_at is None:
        return None
    return round((merged_at - opened_at).total_seconds() / 86400, 2)


def task_digest(task: Task) -> str:
    """Of what a task asks. A grade stands for as long as this stays the same."""
    return _digest([task.base_commit, task.test_patch, task.FAIL_TO_PASS, task.PASS_TO_PASS])


def text_digest(text: str) -> str:
    return _digest([text])


def _digest(values: Sequence[object]) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()
