"""A person's word on a task: approving it, excluding it, or replacing its statement."""

from pathlib import Path

from bugquarry.errors import BugquarryError, InputError, UsageError
from bugquarry.records import Record, Review, ReviewDecision, Task
from bugquarry.text import storable
from bugquarry.user_files import read_text
from verifier.audit.statements import with_final_statement, without_pointers
from warehouse import queries, spool
from warehouse.database import load_spool
from warehouse.dataset import Dataset
from warehouse.releases import release_store
from warehouse.splits import Split

MAX_STATEMENT_MB = 1


class ReviewChange(Record):
    """What one call of `review` says. What it is silent about stays as it was, unless `clear`."""

    decision: ReviewDecision | None = None
    reason: str | None = None
    statement: str | None = None
    clear: bool = False


class Reviewed(Review):
    """A task's review as it now stands, and where the next release puts the task."""

    split: Split
    doubts: list[str]


def read_statement(file: Path) -> str:
    """Return the statement in a user's file, with plain line endings."""
    text = read_text(file, MAX_STATEMENT_MB).replace("\r\n", "\n")
    if not text.strip() or "\0" in text:
        raise InputError(f"{file} holds no text. Write the statement into it, as UTF-8.")
    return text


def review_tasks(home: Path, names: list[str], change: ReviewChange) -> list[Reviewed]:
    """Store a review of each task. If one name is wrong, none is stored."""
    if change.decision == "excluded" and not (change.reason or "").strip():
        raise UsageError("--exclude needs a reason, which the release will carry.")
    release_store.check_not_behind(home)
    tasks = [_task_called(name, home) for name in names]
    reviews = {task.instance_id: Review.of(_reviewed(task, change)) for task in tasks}
    spool.put(home, reviews=reviews.values())
    load_spool(home)
    placements = Dataset(home).placements(list(reviews))
    return [Reviewed(**dict(reviews[name]), **dict(placements[name])) for name in reviews]


def _task_called(name: str, home: Path) -> Task:
    result = queries.result_of(home, name)
    if not result.task:
        problem = f"{result.candidate.instance_id} is no task: it is {result.candidate.outcome}."
        raise BugquarryError(f"{problem} Only a verified candidate can be reviewed.")
    return result.task


def _reviewed(task: Task, change: ReviewChange) -> Task:
    if change.clear:
        task = task.but(review=None, review_reason=None, reviewed_statement=None)
    if change.decision:
        reason = change.reason and storable(change.reason.strip())
        task = task.but(review=change.decision, review_reason=reason)
    if change.statement:
        task = task.but(reviewed_statement=change.statement)
        if not without_pointers(task).strip():
            raise InputError("The statement only points to the fix. Describe the problem in it.")
    return with_final_statement(task)
