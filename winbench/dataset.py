"""Verified solutions as a chat-format data set. A held-out task never enters one."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bugquarry.errors import InputError
from bugquarry.files import write_whole
from bugquarry.records import WinSample
from bugquarry.tables import read_rows
from winbench.answers import code_in, prompt_for, reply_with
from winbench.tasks import Task

REFERENCES = "references"
"""In place of a model's name, for the tasks' own solutions."""


def write_dataset(
    file: Path, samples: Sequence[WinSample], tasks: Sequence[Task], rust: str
) -> list[dict[str, Any]]:
    trainable = {task.name: task for task in tasks if task.split == "train"}
    rows = [
        {
            "messages": [
                {"role": "user", "content": prompt_for(trainable[sample.task], rust)},
                {"role": "assistant", "content": reply_with(sample.code)},
            ],
            "task": sample.task,
            "source": sample.model,
        }
        for sample in samples
        if sample.passed and sample.task in trainable
    ]
    write_whole(file, "".join(json.dumps(row) + "\n" for row in rows))
    return rows


def read_solutions(file: Path, tasks: Sequence[Task]) -> list[tuple[Task, str, str]]:
    """Each row's task, code and source. They have yet to be verified."""
    known, found = {task.name: task for task in tasks}, []
    for row in read_rows(file, ("task", "messages")):
        place, mend = f"{file}, {row.place}", "Use a file from `winbench collect`."
        try:
            name, reply = str(row.fields["task"]), str(row.fields["messages"][-1]["content"])
        except (LookupError, TypeError):
            cause = row.problem or "it needs a task and messages"
            raise InputError(f"{place} cannot be used: {cause}. {mend}") from None
        if name not in known:
            raise InputError(
                f"{place} is for the unknown task {name}. Add its folder with --tasks."
            )
        if known[name].split != "train":
            raise InputError(f"{place} is for {name}, which is held out. Remove that row.")
        found.append(
            (known[name], code_in(reply, known[name]), str(row.fields.get("source", file.name)))
        )
    return found
