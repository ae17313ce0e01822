"""General problems, from HumanEvalPack's Rust file."""

import re
from pathlib import Path

from bugquarry.errors import InputError
from bugquarry.tables import Row, read_rows
from winbench.tasks import Task

_FIELDS = ("task_id", "declaration", "canonical_solution", "buggy_solution", "test", "instruction")
_IMPORT = re.compile(r"(?m)^use [^;]*;\s*")
_FUNCTION = re.compile(r"(?m)^[ \t]*(pub )?fn ")


def read_general(path: Path) -> list[Task]:
    tasks = {task.name: task for task in (_task(path, row) for row in read_rows(path, _FIELDS))}
    if not tasks:
        raise InputError(f"{path} is empty. Name HumanEvalPack's humanevalpack.jsonl for Rust.")
    return list(tasks.values())


def _task(path: Path, row: Row) -> Task:
    missing = [name for name in _FIELDS if not isinstance(row.fields.get(name), str)]
    if row.problem or missing or "#[test]" not in row.fields["test"]:
        cause = row.problem or (f"it has no {missing[0]}" if missing else "its test is not Rust")
        remedy = "Name HumanEvalPack's humanevalpack.jsonl for Rust."
        raise InputError(f"{path}, {row.place} cannot be used: {cause}. {remedy}")
    name, declaration, right, wrong, test, instruction = (row.fields[each] for each in _FIELDS)
    shown = _IMPORT.sub("", declaration).strip()
    start = max((found.start() for found in _FUNCTION.finditer(shown)), default=0)
    helpers, opening = shown[:start], shown[start:] + "\n"
    given = "".join(_IMPORT.findall(declaration)) + helpers
    return Task(
        name=name.strip(),
        group="general",
        family="general",
        split="held-out",
        prompt=f"{instruction.strip()}\n\n```rust\n{shown}\n```",
        tests=f"use super::*;\n{test}",
        reference=opening + right,
        wrong=opening + wrong,
        given=re.sub(r"(?m)^(?=use |[ \t]*fn )", "pub ", given),
        opening=opening,
    )
