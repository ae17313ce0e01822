"""Verified solutions as a chat-format data set. A held-out task never enters one."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bugquarry.errors import InputError
from bugquarry.files import atomic_write
from bugquarry.tables import Row, read_rows
from winbench.answers import code_in, prompt_for, reply_with
from winbench.tasks import WinTask

REFERENCES = "references"
"""In place of a model's name, for the tasks' own solutions."""
Chat = list[dict[str, str]]


class Solution(NamedTuple):
    """Code for a task, and who wrote it."""

    task: WinTask
    code: str
    source: str
    """A model's name, or `references`."""


def chat_of(solution: Solution, rust_version: str) -> Chat:
    """Return a solution as a training example: the prompt and the reply."""
    if solution.task.split != "train":
        raise ValueError(f"{solution.task.name} is held out")
    return [
        {"role": "user", "content": prompt_for(solution.task, rust_version)},
        {"role": "assistant", "content": reply_with(solution.code)},
    ]


def write_dataset(file: Path, solutions: Sequence[Solution], rust_version: str) -> None:
    """Write a line of JSON for each solution."""
    lines = []
    for solution in solutions:
        messages = chat_of(solution, rust_version)
        row = {"messages": messages, "task": solution.task.name, "source": solution.source}
        lines.append(json.dumps(row) + "\n")
    atomic_write(file, "".join(lines))


def merge_solutions(earlier: Sequence[Solution], new: Sequence[Solution]) -> list[Solution]:
    """Return each different solution once. None is replaced, as a model's name proves nothing."""
    distinct = {}
    for solution in [*earlier, *new]:
        distinct[solution.task.name, solution.source, reply_with(solution.code)] = solution
    return list(distinct.values())


def read_solutions(file: Path, tasks: Sequence[WinTask]) -> list[Solution]:
    """Return a data set's solutions, which have yet to be verified."""
    known = {task.name.lower(): task for task in tasks}
    return [_solution(file, row, known) for row in read_rows(file, ("task", "messages"))]


def _solution(file: Path, row: Row, known: dict[str, WinTask]) -> Solution:
    place = f"{file}, {row.place}"
    try:
        name = str(row.fields["task"])
        reply = str(row.fields["messages"][-1]["content"])
    except (LookupError, TypeError):
        cause = row.problem or "it needs a task and messages"
        remedy = "Use a file from `winbench collect`."
        raise InputError(f"{place} cannot be used: {cause}. {remedy}") from None
    task = known.get(name.strip().lower())
    if not task:
        raise InputError(f"{place} is for the unknown task {name}. Add its folder with --tasks.")
    if task.split != "train":
        raise InputError(f"{place} is for {name}, which is held out. Remove that row.")
    return Solution(task, code_in(reply, task), str(row.fields.get("source", file.name)))
