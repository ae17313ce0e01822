"""The data of the grid of tasks by agents. The page's script filters it, and draws a part."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from bugquarry.text import printable
from evaluation.facts import TaskFacts
from evaluation.report.task_pages import anchor_of, page_name
from evaluation.samples import Results
from warehouse.splits import Placement


def grid_data(
    tasks: Sequence[TaskFacts],
    placements: Mapping[str, Placement],
    results: Results,
    agents: Sequence[str],
    folder: str,
) -> dict[str, Any]:
    """Return the JSON for grid.js. Each task has, for each agent, `[resolved, attempts]`."""
    graded = [grade for grade in results.grades if grade.status != "error"]
    attempts = Counter((grade.instance_id, grade.model) for grade in graded)
    resolved = Counter(
        (each.instance_id, each.model) for each in graded if each.status == "resolved"
    )

    def row_of(task: TaskFacts) -> dict[str, Any]:
        name = task.instance_id
        return {
            "id": printable(name),
            "page": page_name(name),
            "repo": printable(task.repo),
            "title": printable(task.title),
            "language": printable(task.language),
            "split": placements[name].split,
            "flags": [printable(flag) for flag in task.flags],
            "merged": f"{task.merged_at:%Y-%m-%d}",
            "lines": task.patch_lines,
            "strength": task.test_strength,
            "cells": [(resolved[name, agent], attempts[name, agent]) for agent in agents],
        }

    return {
        "folder": folder,
        "agents": [{"name": printable(agent), "anchor": anchor_of(agent)} for agent in agents],
        "tasks": [row_of(task) for task in tasks],
    }
