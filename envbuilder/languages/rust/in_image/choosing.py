"""Which of a target's tests run, and in what order. Neither depends on the machine."""

from __future__ import annotations

from typing import Any, Protocol

from envbuilder.languages.rust.in_image.targets import Verdict
from envbuilder.runner.in_image.budget import cost
from envbuilder.runner.in_image.runner import encode_id


class Tests(Protocol):
    names: list[str]
    joint: str
    weight: float
    runs_unasked: bool

    def run(self, name: str) -> Verdict: ...


def run_tests(test_spec: dict[str, Any], label: str, target: Tests) -> dict[str, Verdict]:
    """Run the fix's own tests, then those of the changed code, while the budget lasts."""
    ids = {name: encode_id(f"{label}::{name}") for name in target.names}
    ids = {
        name: test for name, test in ids.items() if not _covers(test_spec["excluded"], test, "::")
    }
    if test_spec["only"] is not None:
        only = set(test_spec["only"])
        required = [name for name in ids if ids[name] in only]
        optional = []
    else:
        required = [name for name in ids if _covers(test_spec["touched"], ids[name], target.joint)]
        optional = [name for name in ids if _covers(test_spec["related"], ids[name], target.joint)]
        if target.runs_unasked:
            optional += ids
    order = list(dict.fromkeys(required + optional))[: test_spec["per_file"]]
    budget = test_spec["budgets"].get(label, float("inf"))
    tests = {}
    for number, name in enumerate(order):
        if number >= len(required) and budget <= 0:
            break
        verdict = target.run(name)
        tests[f"{label}::{name}"] = verdict
        budget -= cost(verdict, target.weight)
    expected = [name for name in test_spec["touched"] if name.startswith(f"{encode_id(label)}::")]
    if expected and not required and test_spec["only"] is None:
        message = "no such test is compiled with these features"
        tests[expected[0]] = {"status": "skipped", "kind": "compile", "message": message}
    if test_spec["per_file"] and not ids:
        tests[f"{label}::(compiles)"] = {"status": "passed"}
    return tests


def _covers(names: list[str], test: str, joint: str) -> bool:
    return any(test == name or test.startswith(name + joint) for name in names)
