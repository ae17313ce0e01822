"""The report of one run, with the keys of SWE-bench's."""

from collections.abc import Sequence
from typing import Any

from bugquarry.records import Grade


def run_report(
    tasks: Sequence[str], submitted: Sequence[str], grades: Sequence[Grade]
) -> dict[str, Any]:
    """Return SWE-bench's run report, as JSON.

    A task is incomplete if it has no prediction, or the run was stopped before it.
    """

    def having(*statuses: str) -> list[str]:
        return [grade.instance_id for grade in grades if grade.status in statuses]

    groups = {
        "submitted": submitted,
        "completed": having("resolved", "unresolved"),
        "resolved": having("resolved"),
        "unresolved": having("unresolved"),
        "empty_patch": having("empty"),
        "error": having("error"),
    }
    return {
        "total_instances": len(tasks),
        **{f"{name}_instances": len(ids) for name, ids in groups.items()},
        **{f"{name}_ids": sorted(ids) for name, ids in groups.items()},
        "incomplete_ids": sorted(set(tasks) - {grade.instance_id for grade in grades}),
        "schema_version": 2,
    }
