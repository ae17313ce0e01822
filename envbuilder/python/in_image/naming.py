"""The ids of collected tests: pytest's own, or a number for a case whose id would not last."""

from __future__ import annotations

from collections import Counter

from envbuilder.in_image.runner import encode_id


class Namer:
    def __init__(self, numbered: dict[str, list[str]]) -> None:
        """`numbered` gives, for some functions, the only cases that keep pytest's id."""
        self._numbered = numbered
        self._counts: Counter[str] = Counter()
        self.cases: dict[str, list[str]] = {}
        """The encoded ids of each parametrised function's cases."""
        self.later_cases: set[str] = set()
        """The names of all but each function's first case."""

    def name(self, file: str, test: str) -> str:
        """Return the name of the next collected test."""
        name = f"{file}::{test}"
        if "[" not in test:
            return name
        function = f"{file}::{test.partition('[')[0]}"
        key = encode_id(function)
        if key in self._numbered and encode_id(name) not in self._numbered[key]:
            name = f"{function}[#{self._counts[key]}]"
            self._counts[key] += 1
        if key in self.cases:
            self.later_cases.add(name)
        self.cases.setdefault(key, []).append(encode_id(name))
        return name
