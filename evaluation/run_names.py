"""Deciding which run a file of predictions is. Its patches decide, and its path names it."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from bugquarry.records import Grade, Submission
from evaluation.diffs import file_diffs
from evaluation.runs import text_digest


class StoredRun(NamedTuple):
    """An earlier run in the warehouse."""

    model: str
    name: str
    patches: dict[str, Submission | Grade]
    """By task. A run from before submissions were recorded has only its grades."""


class Placement(NamedTuple):
    """The run under which a model's predictions are stored."""

    name: str
    moved_from: StoredRun | None = None
    """The same run under another path or model's name, which it now gives up."""


def place_run(
    model: str,
    path: str,
    patches: Mapping[str, str],
    *,
    stored: Sequence[StoredRun],
    known: Collection[str],
    renaming: bool,
) -> Placement:
    """Return the run under which a model's patches in the file at `path` are to be stored.

    Only the `known` tasks can be compared. `renaming` says that the user gave the model's name.
    """
    overlaps = []
    for run in stored:
        shared = [task for task in run.patches if task in known]
        if shared and all(_is_unchanged(run.patches[task], patches.get(task)) for task in shared):
            overlaps.append((len(shared), run))
    overlaps.sort(key=lambda overlap: -overlap[0])

    for _, run in overlaps:
        if run.model == model and _is_from(run, path):
            return Placement(run.name)  # The same file, or one that has only grown.
    name = _free_name(path, {run.name for run in stored if run.model == model})
    for size, run in overlaps:
        moved = run.model == model or (renaming and _is_from(run, path))
        if moved and size == len(patches):
            return Placement(name, moved_from=run)
    return Placement(name)


def _is_from(run: StoredRun, path: str) -> bool:
    return bool(re.fullmatch(rf"{re.escape(path)}(#\d+)?", run.name))


def _free_name(path: str, taken: Collection[str]) -> str:
    if path not in taken:
        return path
    return next(f"{path}#{number}" for number in count(2) if f"{path}#{number}" not in taken)


def _is_unchanged(earlier: Submission | Grade, patch: str | None) -> bool:
    if patch is None:
        return False
    if isinstance(earlier, Submission):
        return earlier.patch_digest == text_digest(patch)
    return _is_grade_of(earlier, patch)


def _is_grade_of(grade: Grade, patch: str) -> bool:
    """Return whether a grade was made for this patch.

    A grade holds its patch as it was applied: without tests, and with git's own context.
    """
    if grade.status == "error":
        return True  # It holds no patch, and no verdict that could be lost.
    if grade.status == "empty" or not patch.strip():
        return grade.status == "empty" and not patch.strip()
    applied = _changed_lines(grade.patch)
    if not applied:
        return grade.patch == patch
    given = {}
    for path, lines in _changed_lines(patch).items():
        may_be_dropped = path in grade.left_out or "test" in path.lower()
        if path in applied or not may_be_dropped:
            given[path] = lines
    return given == applied


def _changed_lines(patch: str) -> dict[str, list[str]]:
    """Return the lines that a patch adds to each file or removes from it, in a fixed order."""
    changed = {}
    for diff in file_diffs(patch):
        hunks = diff.text.partition("\n@@")[2]
        changed[diff.path] = sorted(re.findall(r"(?m)^[-+].*", hunks))
    return changed
