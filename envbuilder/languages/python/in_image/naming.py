"""The ids of collected tests: pytest's own, or one id for the cases whose own would not last."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

from envbuilder.runner.in_image.runner import encode_id

_MEMBER = re.compile(r"\[\*\d+\]$")


class Namer:
    def __init__(self, grouped: dict[str, list[str]]) -> None:
        """`grouped` gives, for some functions, the only cases that keep pytest's id."""
        self._grouped = grouped
        self._counts: Counter[str] = Counter()
        self.cases: dict[str, list[str]] = {}
        """The encoded ids of each parametrised function's cases."""
        self.later_cases: set[str] = set()
        """The names of all but each function's first case."""

    def name(self, file: str, test: str) -> str:
        """Return the name of the next collected test. A group's members are numbered."""
        name = f"{file}::{test}"
        if "[" not in test:
            return name
        function = f"{file}::{test.partition('[')[0]}"
        key = encode_id(function)
        if key in self._grouped and encode_id(name) not in self._grouped[key]:
            name = f"{function}[*{self._counts[key]}]"
            self._counts[key] += 1
        if key in self.cases:
            self.later_cases.add(name)
        self.cases.setdefault(key, []).append(encode_id(graded_name(name)))
        return name


def graded_name(name: str) -> str:
    """Return the name under which a test is graded: its group's, if it is in one."""
    return _MEMBER.sub("[*]", name)


def with_groups(tests: dict[str, Any], groups: list[str]) -> dict[str, Any]:
    """Return the verdicts with one for each group. It passes unless a member does not."""
    merged: dict[str, Any] = {}
    for name, verdict in tests.items():
        group = graded_name(name)
        if group == name:
            merged[name] = verdict
        elif "got empty parameter set" not in verdict.get("message", ""):
            merged[group] = max(merged.get(group, verdict), verdict, key=_badness)
    for group in groups:
        merged.setdefault(group, {"status": "passed"})
    return merged


def _badness(verdict: dict[str, Any]) -> tuple[int, float]:
    return ["passed", "skipped", "failed"].index(verdict["status"]), verdict["seconds"]
