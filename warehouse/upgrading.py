"""Bringing stored tasks up to date with this version of Bugquarry."""

from collections.abc import Callable
from typing import NamedTuple

from bugquarry.errors import InputError
from bugquarry.records import Task
from warehouse.database import Database
from warehouse.writing import delete, insert

BATCH_ROWS = 500
_DUE = "instance_id NOT IN (SELECT instance_id FROM store.upgraded WHERE version = ?)"


class Upgrade(NamedTuple):
    """A function that renders a task again, such as with a newer test runner."""

    version: str
    """It changes whenever `apply` may give another result."""
    apply: Callable[[Task], Task]


def upgrade_tasks(database: Database, upgrade: Upgrade) -> None:
    """Apply the upgrade to each task that has not had this version of it.

    One pass reads the tasks. Each batch is committed, so a run that is killed loses little.
    """
    due = f"SELECT 1 FROM store.tasks WHERE {_DUE} LIMIT 1"
    if not database.execute(due, [upgrade.version]).fetchall():
        return
    with database.cursor() as reader:
        tasks = reader.sql(f"FROM store.tasks WHERE {_DUE}", params=[upgrade.version])
        for batch in tasks.to_arrow_reader(BATCH_ROWS):
            _upgrade_batch(database, [Task(**row) for row in batch.to_pylist()], upgrade)


def _upgrade_batch(database: Database, tasks: list[Task], upgrade: Upgrade) -> None:
    changed = []
    for task in tasks:
        try:
            upgraded = upgrade.apply(task)
        except InputError:
            continue  # A row that cannot be upgraded still runs as it did.
        if upgraded != task:
            changed.append(upgraded)
    ids = [task.instance_id for task in tasks]
    database.begin()
    delete(database, "tasks", "instance_id", [task.instance_id for task in changed])
    insert(database, "tasks", changed)
    delete(database, "upgraded", "instance_id", ids)
    marks = ({"instance_id": name, "version": upgrade.version} for name in ids)
    insert(database, "upgraded", marks)
    database.commit()
