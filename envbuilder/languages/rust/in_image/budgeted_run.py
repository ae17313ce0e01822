"""Which of a target's tests run, and in what order. Neither depends on the machine."""

from __future__ import annotations

import math
from typing import NamedTuple, Protocol

from envbuilder.languages.rust.in_image.json_types import TestResultJson, TestSpecJson
from envbuilder.runner.in_image.budget import cost
from envbuilder.runner.in_image.ids import encode_id

COMPILES = "(compiles)"
"""The name of the test that stands for a target's build, where no test function does."""


class TargetResult(NamedTuple):
    tests: dict[str, TestResultJson]
    collection_error: TestResultJson | None = None
    """Why the target gave no tests."""
    is_cut: bool = False
    """Whether its budget ran out before its last test."""


class BuiltTarget(Protocol):
    """A Cargo target whose tests have been listed, and can be run one by one."""

    names: list[str]
    separator: str
    """What follows a name in the ids below it."""
    weight: float
    """What a passing test takes from the budget."""
    runs_unrelated_tests: bool
    """Whether tests that have nothing to do with the fix may use up the budget."""

    def run(self, name: str) -> TestResultJson: ...

    def run_together(self, names: list[str]) -> dict[str, TestResultJson]:
        """Return the results of those that pass, if there is a quicker way than one by one."""


def run_tests(test_spec: TestSpecJson, label: str, target: BuiltTarget) -> TargetResult:
    """Run the required tests, and then others while the budget lasts. Return results by name."""
    ids = {}
    for name in target.names:
        test_id = encode_id(f"{label}::{name}")
        if not _is_covered(test_id, test_spec["excluded"], "::"):
            ids[name] = test_id
    required, optional = _prioritize(test_spec, ids, target)
    order = list(dict.fromkeys(required + optional))[: test_spec["per_file"]]

    budget = test_spec["budgets"].get(label, float("inf"))
    passed = {}
    if not test_spec["stop_at"]:
        affordable = math.ceil(min(len(order), budget / target.weight))
        passed = target.run_together(order[: max(len(required), affordable)])
    results = {}
    is_cut = False
    for number, name in enumerate(order):
        if number >= len(required) and budget <= 0:
            is_cut = True
            break
        result = passed.get(name) or target.run(name)
        results[f"{label}::{name}"] = result
        budget -= cost(result, target.weight)
        if result["status"] == test_spec["stop_at"]:
            break

    touched = [name for name in test_spec["touched"] if name.startswith(f"{encode_id(label)}::")]
    if touched and not required and test_spec["only"] is None:
        message = "no such test is compiled with these features"
        results[touched[0]] = {"status": "skipped", "kind": "compile", "message": message}
    is_smoke_test = bool(test_spec["per_file"])
    if (is_smoke_test and not ids) or (not touched and _is_tested_by_compiling(test_spec, label)):
        results[f"{label}::{COMPILES}"] = {"status": "passed"}
    return TargetResult(results, is_cut=is_cut)


def _is_tested_by_compiling(test_spec: TestSpecJson, label: str) -> bool:
    """Return whether `test_patch` changes a target's code, which then at least has to compile."""
    is_changed = bool(test_spec["test_patch"]) and encode_id(label) in test_spec["changed"]
    only = test_spec["only"]
    is_wanted = only is None or encode_id(f"{label}::{COMPILES}") in only
    return is_changed and is_wanted and not label.endswith("/doc")


def absent_tests(test_spec: TestSpecJson, label: str, result: TargetResult) -> list[str]:
    """Return the fix's own tests that were asked for by name, and that the build left out."""
    if result.collection_error or test_spec["stop_at"] or label.endswith("/doc"):
        return []
    ran = set(map(encode_id, result.tests))
    touched = [name for name in test_spec["touched"] if name.startswith(f"{encode_id(label)}::")]
    return [test for test in test_spec["only"] or [] if test in touched and test not in ran]


def _prioritize(
    test_spec: TestSpecJson, ids: dict[str, str], target: BuiltTarget
) -> tuple[list[str], list[str]]:
    """Return the names of the tests that must run, and of those that may, best first."""

    def covered_by(prefixes: list[str]) -> list[str]:
        return [name for name in ids if _is_covered(ids[name], prefixes, target.separator)]

    if test_spec["only"] is not None:
        only = set(test_spec["only"])
        # The fix's own tests are the likeliest to fail, and they came first in its first round too.
        first = covered_by(test_spec["touched"]) if test_spec["stop_at"] else []
        return [name for name in dict.fromkeys([*first, *ids]) if ids[name] in only], []

    optional = covered_by(test_spec["related"])
    if target.runs_unrelated_tests:
        optional.extend(ids)
    return covered_by(test_spec["touched"]), optional


def _is_covered(test_id: str, prefixes: list[str], separator: str) -> bool:
    """Return whether an id is one of these, or lies below one."""
    return any(test_id == prefix or test_id.startswith(prefix + separator) for prefix in prefixes)
