"""What a test takes from its file's budget. Budgets count tests, so all machines run the same."""

from __future__ import annotations

from typing import Any

TESTS_PER_SECOND = 5
"""Turns the setting `test_budget` into a number of tests."""
_FAILURE = 4
_HANG = 50


def cost(verdict: dict[str, Any], weight: float = 1) -> float:
    """Return a finished test's cost. Failures cost more, as most wait for a missing service."""
    if verdict["status"] == "skipped":
        return 0
    if verdict.get("kind") == "hang":
        return _HANG
    if verdict["status"] == "failed":
        return weight * _FAILURE
    return weight
