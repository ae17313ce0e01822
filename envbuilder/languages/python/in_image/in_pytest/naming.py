"""The ids of collected tests.

A test normally keeps pytest's id. The cases of a parametrised function whose ids differ from run
to run form a group instead. They run as `test[*0]`, `test[*1]` and so on, and are graded as one:
`test[*]`.
"""

import re
from collections import Counter
from typing import Any, Dict, List, Set, Tuple

from envbuilder.runner.in_image.ids import encode_id

_GROUP_MEMBER = re.compile(r"\[\*\d+\]$")
_STATUSES_FROM_BEST = ["passed", "skipped", "failed"]


class CaseNamer:
    """Names tests in the order in which pytest collects them.

    `grouped` has each function whose cases form a group, with the cases that keep pytest's id.
    """

    def __init__(self, grouped: Dict[str, List[str]]) -> None:
        self._grouped = grouped
        self._group_sizes: Dict[str, int] = Counter()
        self.cases: Dict[str, List[str]] = {}
        """The encoded ids of each parametrised function's cases."""
        self.later_cases: Set[str] = set()
        """The names of all but each function's first case."""

    def name(self, file: str, test: str) -> str:
        """Return the name of the next collected test. A group's members are numbered."""
        name = f"{file}::{test}"
        if "[" not in test:
            return name
        function = f"{file}::{test.partition('[')[0]}"
        function_id = encode_id(function)
        if function_id in self._grouped and encode_id(name) not in self._grouped[function_id]:
            name = f"{function}[*{self._group_sizes[function_id]}]"
            self._group_sizes[function_id] += 1
        if function_id in self.cases:
            self.later_cases.add(name)
        self.cases.setdefault(function_id, []).append(encode_id(graded_name(name)))
        return name


def graded_name(name: str) -> str:
    """Return the name under which a test is graded: its group's, if it is in one."""
    return _GROUP_MEMBER.sub("[*]", name)


def is_covered(test: str, names: Set[str]) -> bool:
    """Return whether `names` holds a test, or its group, function, class or file."""
    if graded_name(test) in names:
        return True
    file, _, rest = test.partition("::")
    parts = [file, *rest.split("[")[0].split("::")]
    return any("::".join(parts[:length]) in names for length in range(1, len(parts) + 1))


def merge_groups(results: Dict[str, Any], groups: List[str]) -> Dict[str, Any]:
    """Return the results with each group's members replaced by the worst of them.

    A group with no members has passed.
    """
    merged: Dict[str, Any] = {}
    for name, result in results.items():
        group = graded_name(name)
        if group == name:
            merged[name] = result
        elif "got empty parameter set" not in result.get("message", ""):
            merged[group] = max(merged.get(group, result), result, key=_severity)
    for group in groups:
        merged.setdefault(group, {"status": "passed"})
    return merged


def _severity(result: Dict[str, Any]) -> Tuple[int, float]:
    return _STATUSES_FROM_BEST.index(result["status"]), result["seconds"]
