"""Choosing the tasks that a command is to run."""

import difflib
from collections.abc import Sequence
from pathlib import Path

from bugquarry.errors import UsageError
from winbench.general import read_general
from winbench.tasks import WinTask, load_tasks


def select_tasks(
    folders: Sequence[Path] | None, general: Path | None, names: Sequence[str] | None
) -> list[WinTask]:
    """Return the named tasks, or else all, of the built-in ones, `folders` and `general`."""
    tasks = load_tasks(folders or [])
    if general:
        tasks += read_general(general)
    if not names:
        return tasks
    known = {task.name.lower(): task for task in tasks}
    for name in names:
        if name.lower() not in known:
            near = difflib.get_close_matches(name, [task.name for task in tasks], n=3, cutoff=0)
            raise UsageError(f"No task is called {name}. Did you mean {', '.join(near)}?")
    return [known[name] for name in dict.fromkeys(map(str.lower, names))]


def training_tasks(folders: Sequence[Path] | None, names: Sequence[str] | None) -> list[WinTask]:
    """Return the named tasks, none of which may be held out, or else the whole training split."""
    tasks = select_tasks(folders, None, names)
    held_out = in_split(tasks, "held-out")
    if names and held_out:
        name = held_out[0].name
        raise UsageError(f"{name} is held out, and is never collected. Name a training task.")
    return in_split(tasks, "train")


def in_split(tasks: Sequence[WinTask], split: str) -> list[WinTask]:
    """Return the tasks of `train`, of `held-out` or of `all`."""
    return [task for task in tasks if split in ("all", task.split)]
