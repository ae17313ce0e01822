"""Reading tasks for those who solve and grade them, whichever version stored them."""

from collections.abc import Iterable, Iterator

from bugquarry.errors import InputError
from bugquarry.records import Task
from evaluation.facts import TaskFacts
from verifier.audit.flags import NEEDS_NEW_NAMES
from verifier.audit.statements import with_final_statement
from verifier.tasks.upgrade import up_to_date
from warehouse.dataset import Dataset


def current_tasks(dataset: Dataset, ids: Iterable[str]) -> Iterator[Task]:
    """Yield these tasks with today's runner, and the statement that every solver gets."""
    for task in dataset.tasks(ids):
        try:
            current = up_to_date(task)
        except InputError:
            # Its script cannot be read. That fails this task when it is graded, and no other.
            current = with_final_statement(task)
        yield current


def current_facts(dataset: Dataset, ids: Iterable[str]) -> list[TaskFacts]:
    """Return the facts of these tasks, newest first, as `current_tasks` has them."""
    wanted = set(ids)
    found = []
    for row in dataset.facts():
        if row["instance_id"] not in wanted:
            continue
        if NEEDS_NEW_NAMES in row["flags"]:
            row["flags"].remove(NEEDS_NEW_NAMES)
            row["repairs"].append(NEEDS_NEW_NAMES)
        found.append(TaskFacts(**row))
    return found
