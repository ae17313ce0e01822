"""The report of one run, with the keys of SWE-bench's."""

from collections.abc import Sequence
from typing import Any

from bugquarry.records import Grade

_NAMES = {
    "resolved": "resolved",
    "unresolved": "unresolved",
    "empty": "empty_patch",
    "error": "error",
}


def run_report(
    tasks: Sequence[str], submitted: Sequence[str], grades: Sequence[Grade]
) -> dict[str, Any]:
    """A task is incomplete where it has no prediction, or the run was stopped before it."""
    lists = {
        name: [grade.instance_id for grade in grades if grade.status == status]
        for status, name in _NAMES.items()
    }
    lists = {
        "submitted": list(submitted),
        "completed": lists["resolved"] + lists["unresolved"],
    } | lists
    return {
        "total_instances": len(tasks),
        **{f"{name}_instances": len(ids) for name, ids in lists.items()},
        **{f"{name}_ids": sorted(ids) for name, ids in lists.items()},
        "incomplete_ids": sorted(set(tasks) - {grade.instance_id for grade in grades}),
        "schema_version": 2,
    }
