"""General problems, from HumanEvalPack's Rust file."""

import re
from pathlib import Path

from bugquarry.errors import InputError
from bugquarry.tables import Row, read_rows
from winbench.tasks import WinTask

_FIELDS = ("task_id", "declaration", "canonical_solution", "buggy_solution", "test", "instruction")
_IMPORT = re.compile(r"(?m)^use [^;]*;\s*")
_FUNCTION = re.compile(r"(?m)^[ \t]*(pub )?fn ")
_REMEDY = "Name HumanEvalPack's humanevalpack.jsonl for Rust."


def read_general(path: Path) -> list[WinTask]:
    """Return a held-out task for each problem in the file."""
    tasks = {}
    for row in read_rows(path, _FIELDS):
        fault = _fault_in(row)
        if fault:
            raise InputError(f"{path}, {row.place} cannot be used: {fault}. {_REMEDY}")
        task = _task(row.fields)
        tasks[task.name] = task
    if not tasks:
        raise InputError(f"{path} is empty. {_REMEDY}")
    return list(tasks.values())


def _fault_in(row: Row) -> str | None:
    if row.problem:
        return row.problem
    for name in _FIELDS:
        if not isinstance(row.fields.get(name), str):
            return f"it has no {name}"
    if "#[test]" not in row.fields["test"]:
        return "its test is not Rust"
    return None


def _task(fields: dict[str, str]) -> WinTask:
    """A declaration holds imports, then any helpers, and last the wanted function's signature."""
    declaration = fields["declaration"]
    shown = _IMPORT.sub("", declaration).strip()
    start = max((match.start() for match in _FUNCTION.finditer(shown)), default=0)
    helpers = shown[:start]
    opening = shown[start:] + "\n"
    given = "".join(_IMPORT.findall(declaration)) + helpers
    return WinTask(
        name=fields["task_id"].strip(),
        group="general",
        family="general",
        split="held-out",
        prompt=f"{fields['instruction'].strip()}\n\n```rust\n{shown}\n```",
        tests=f"use super::*;\n{fields['test']}",
        reference=opening + fields["canonical_solution"],
        wrong=opening + fields["buggy_solution"],
        given=re.sub(r"(?m)^(?=use |[ \t]*fn )", "pub ", given),
        opening=opening,
    )
