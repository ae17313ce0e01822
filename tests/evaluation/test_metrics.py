from itertools import combinations
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuilder.testrun import Run, Verdict
from evaluation.compile_errors import codes_in
from evaluation.metrics import leaderboard, pass_at, rate_of, score
from tests.support import graded


@given(st.lists(st.booleans(), min_size=1, max_size=8), st.integers(1, 8))
def test_pass_at_k_is_the_mean_over_every_choice_of_k_samples(samples, k):
    k = min(k, len(samples))
    expected = fmean(map(any, combinations(samples, k)))
    assert pass_at(k, len(samples), sum(samples)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("hits", "n", "low", "high"), [(81, 263, 0.2553, 0.3662), (0, 20, 0, 0.1611)]
)
def test_the_interval_is_wilsons(hits, n, low, high):
    """The figures are those of Newcombe (1998), table I."""
    rate = rate_of([1] * hits + [0] * (n - hits))
    assert (rate.low, rate.high) == (low, high)


def test_our_errors_count_in_no_rate_and_an_empty_patch_does():
    found = score(
        [
            graded(1, cost_usd=1, input_tokens=90, output_tokens=10, patch_lines=200),
            graded(1, "unresolved", "second", cost_usd=2, patch_lines=200),
            graded(2, "empty", issue_days=3),
            graded(2, "error", "second"),
            graded(3, "error"),
        ]
    )
    assert {k: (r.value, r.tasks) for k, r in found.pass_at.items()} == {1: (0.25, 2), 2: (1, 1)}
    assert (found.runs, found.errors, found.cost_usd, found.tokens) == (2, 2, 1.5, 100)
    by_size = {name: rate.value for name, rate in found.breakdowns["patch_lines"].items()}
    assert list(by_size.items()) == [("1 to 5", 0), ("over 150", 0.5)]
    assert list(found.breakdowns["issue_age"]) == ["a week"]


def test_correctly_resolved_is_given_only_once_every_resolved_patch_is_judged():
    judged = [graded(1, equivalent=True, judged_by="j"), graded(2, equivalent=False, judged_by="j")]
    assert (score(judged).correctly_resolved.value, score(judged).judged_by) == (0.5, ["j"])
    assert score([*judged, graded(3, judged_by="j")]).undecided == 1
    assert score([*judged, graded(3)]).correctly_resolved is None


def test_submitting_only_an_easy_task_does_not_lead():
    steady = [graded(n, "resolved" if n % 5 else "unresolved", model="steady") for n in range(20)]
    board = leaderboard([graded(1, model="lucky"), *steady, graded(1, "error", model="unknown")])
    assert [each.model for each in board] == ["steady", "lucky"]


def test_compile_errors_are_counted_by_group():
    def codes(message):
        return codes_in(
            Run(unloaded={"a/lib": Verdict(status="failed", kind="compile", message=message)})
        )

    assert codes("error: expected `;`\n// see E0999") == ["no code"]
    cut = codes("error[E0433]: no\nSome errors have detailed explanations: E0277, E0308, E0433.")
    found = score(
        [graded(1, "unresolved", compile_errors=cut), graded(2, compile_errors=["E0599"])]
    )
    assert found.compile_errors == {"types and traits": 2, "code organisation": 1}
