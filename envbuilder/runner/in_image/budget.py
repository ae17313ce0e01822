"""What a test costs of its file's budget. Budgets count tests, so all machines run the same.

The pytest plugin imports this, so it must run under Python 3.6.
"""

from typing import Any, Dict

TESTS_PER_BUDGET_UNIT = 5
"""Turns the setting `test_budget` into a number of tests."""
_FAILURE_COST = 4
_HANG_COST = 50


def cost(result: Dict[str, Any], weight: float = 1) -> float:
    """Return a finished test's cost. Failures cost more, as most wait for a missing service."""
    if result["status"] == "skipped":
        return 0
    if result.get("kind") == "hang":
        return _HANG_COST
    if result["status"] == "failed":
        return weight * _FAILURE_COST
    return weight
