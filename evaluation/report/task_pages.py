"""A page for each task: its statement, doubts, fix and tests, and every agent's patch."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from bugquarry.records import Grade, Task
from bugquarry.templates import render
from bugquarry.text import printable, shorten
from evaluation.flag_reasons import flag_reasons
from warehouse import grades
from warehouse.dataset import Dataset

TaskReader = Callable[[Dataset, list[str]], Iterable[Task]]
"""Gives a dataset's tasks of these ids, with the statements that solvers get."""

MAX_DIFF_CHARACTERS = 200_000
_BATCH_SIZE = 200
_KINDS = {"+": "added", "-": "removed", "@": "hunk"}


class DiffPart(NamedTuple):
    """Some lines of a diff that look the same."""

    kind: str
    text: str


def page_name(instance_id: str) -> str:
    """Return the file name of a task's page. A release's id may be anything, so none is a path."""
    return f"{_short_hash(instance_id)}.html"


def anchor_of(model: str) -> str:
    """Return where an agent's attempts begin in a task's page."""
    return f"agent-{_short_hash(model)}"


def task_pages(
    dataset: Dataset, ids: Sequence[str], read_tasks: TaskReader, report_name: str
) -> Iterator[tuple[str, str]]:
    """Yield each task's file name and HTML. `report_name` is the file that they link back to."""
    for start in range(0, len(ids), _BATCH_SIZE):
        batch = list(ids[start : start + _BATCH_SIZE])
        placements = dataset.placements(batch)
        by_task = defaultdict(list)
        for grade in grades.with_patches(dataset.home, batch):
            by_task[grade.instance_id, grade.task_digest].append(grade)
        for task in read_tasks(dataset, batch):
            page = render(
                __package__,
                "task.html.j2",
                task=task,
                placement=placements[task.instance_id],
                flag_reasons=flag_reasons(task),
                agents=_by_model(by_task[task.instance_id, task.digest]),
                report_name=report_name,
                diff_parts=diff_parts,
                anchor_of=anchor_of,
            )
            yield page_name(task.instance_id), printable(page)


def diff_parts(diff: str) -> list[DiffPart]:
    """Return a diff in runs of lines of one kind. A very long one loses its middle."""
    parts: list[tuple[str, list[str]]] = []
    in_header = False
    for line in shorten(diff, MAX_DIFF_CHARACTERS).removesuffix("\n").split("\n"):
        if line.startswith("diff --git "):
            in_header = True
        elif line.startswith("@@"):
            in_header = False
        kind = "file" if in_header else _KINDS.get(line[:1], "same")
        if not parts or parts[-1][0] != kind:
            parts.append((kind, []))
        parts[-1][1].append(line)
    return [DiffPart(kind, "\n".join(lines)) for kind, lines in parts]


def _by_model(found: list[Grade]) -> dict[str, list[Grade]]:
    by_model = defaultdict(list)
    for grade in found:
        by_model[grade.model].append(grade)
    return by_model


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
