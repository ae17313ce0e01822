"""Verified solutions as a chat-format data set. A held-out task never enters one."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bugquarry.errors import InputError
from bugquarry.files import atomic_write
from bugquarry.tables import read_rows
from winbench.answers import code_in, prompt_for, reply_with
from winbench.tasks import Task

REFERENCES = "references"
"""In place of a model's name, for the tasks' own solutions."""


class Solution(NamedTuple):
    task: Task
    code: str
    source: str
    """A model's name, or `references`."""


def chat_of(solution: Solution, rust: str) -> list[dict[str, str]]:
    if solution.task.split != "train":
        raise ValueError(f"{solution.task.name} is held out")
    return [
        {"role": "user", "content": prompt_for(solution.task, rust)},
        {"role": "assistant", "content": reply_with(solution.code)},
    ]


def write_dataset(file: Path, solutions: Sequence[Solution], rust: str) -> None:
    rows = (
        {"messages": chat_of(it, rust), "task": it.task.name, "source": it.source}
        for it in solutions
    )
    atomic_write(file, "".join(json.dumps(row) + "\n" for row in rows))


def merged(earlier: Sequence[Solution], new: Sequence[Solution]) -> list[Solution]:
    """Return each different solution once. None is replaced, as a model's name proves nothing."""
    every = [*earlier, *new]
    return list({(it.task.name, it.source, reply_with(it.code)): it for it in every}.values())


def read_solutions(file: Path, tasks: Sequence[Task]) -> list[Solution]:
    """They have yet to be verified."""
    known, found = {task.name.lower(): task for task in tasks}, []
    for row in read_rows(file, ("task", "messages")):
        place, remedy = f"{file}, {row.place}", "Use a file from `winbench collect`."
        try:
            name, reply = str(row.fields["task"]), str(row.fields["messages"][-1]["content"])
        except (LookupError, TypeError):
            cause = row.problem or "it needs a task and messages"
            raise InputError(f"{place} cannot be used: {cause}. {remedy}") from None
        if not (task := known.get(name.strip().lower())):
            raise InputError(
                f"{place} is for the unknown task {name}. Add its folder with --tasks."
            )
        if task.split != "train":
            raise InputError(f"{place} is for {name}, which is held out. Remove that row.")
        found.append(Solution(task, code_in(reply, task), str(row.fields.get("source", file.name))))
    return found
