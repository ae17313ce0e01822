"""What each task is built from, so that eviction never removes the last copy of it."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from warehouse.database import open_warehouse
from warehouse.releases.files import DATA_FILE, UNREADABLE, read_tasks, versions

_STORED = """
    SELECT tasks.repo, tasks.base_commit, image, clone,
           instance_id IN (SELECT instance_id FROM store.failed_builds)
    FROM store.tasks JOIN store.candidates USING (instance_id)
"""


class TaskSource(NamedTuple):
    """The commit and the image of one task."""

    repo: str
    base_commit: str
    image: str
    clone: str = ""
    """The clone that it was mined from, where the warehouse knows."""
    recipe_fails: bool = False
    """Whether its recipe did not build when it was last rechecked."""


def task_sources(home: Path) -> list[TaskSource]:
    """Return the source of each task in the warehouse, and in every release that can be read."""
    with open_warehouse(home) as database:
        stored = [TaskSource(*row) for row in database.execute(_STORED).fetchall()]
        released = set()
        for folder in versions(home):
            with suppress(*UNREADABLE):
                tasks = read_tasks(database, folder / DATA_FILE)
                released.update(tasks.project("repo, base_commit, image").fetchall())
    released -= {(each.repo, each.base_commit, each.image) for each in stored}
    return stored + [TaskSource(*row) for row in sorted(released)]
