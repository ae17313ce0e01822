from datetime import UTC, datetime, timedelta
from itertools import combinations
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bugquarry.records import Submission
from envbuilder.runner.report import TestReport, TestResult
from evaluation.compile_errors import codes_in
from evaluation.facts import TaskFacts
from evaluation.metrics import control, leaderboard, pass_at, rate_of, score
from evaluation.samples import Results
from tests.support import graded

MERGED = datetime(2025, 3, 3, tzinfo=UTC)


def task(number, **changes):
    plain = {"track": "general", "category": None, "patch_lines": 1, "issue_opened_at": None}
    name = f"acme__agent-{number}"
    return TaskFacts.model_construct(instance_id=name, merged_at=MERGED, **plain | changes)


FOUR = [task(number) for number in (1, 2, 3, 4)]


def score_of(grades):
    """On just the tasks that they are of."""
    return score(Results(grades), FOUR[: len({grade.instance_id for grade in grades})])


def runs(chosen=FOUR, **statuses):
    """Each run's status by task number. It left out the other chosen tasks."""
    grades, submissions = [], []
    for run, by_task in statuses.items():
        grades += [graded(number, status, run) for number, status in by_task.items()]
        digests = {f"acme__agent-{number}": "digest" for number in by_task}
        for name in (each.instance_id for each in chosen):
            digest = digests.get(name)
            submissions += [
                Submission(model="agent", run=run, instance_id=name, patch_digest=digest)
            ]
    return Results(grades, submissions)


def pass_rates(found):
    return {k: (rate.value, rate.tasks) for k, rate in found.pass_at.items()}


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


def test_every_rate_is_over_the_chosen_tasks():
    right = graded(1, file_recall=1, function_recall=1, equivalent=True, judged_by="j")
    found = score(Results([right]), [*FOUR[:3], task(4, patch_lines=200)])
    rates = (found.correctly_resolved, found.file_localisation, found.function_localisation)
    assert {(rate.value, rate.tasks) for rate in (found.pass_at[1], *rates)} == {(0.25, 4)}
    assert (found.tasks, found.submitted, found.solved) == (4, 1, 1)
    by_size = {name: (r.value, r.tasks) for name, r in found.breakdowns["patch_lines"].items()}
    assert by_size == {"1 to 5": (0.3333, 3), "over 150": (0, 1)}


def test_a_run_that_leaves_out_its_failures_scores_like_one_that_submits_them():
    first = {1: "resolved", 2: "resolved", 3: "unresolved", 4: "unresolved"}
    silent = score(runs(first=first, second={1: "resolved"}), FOUR)
    honest = score(runs(first=first, second=first | {2: "unresolved"}), FOUR)
    assert pass_rates(silent) == pass_rates(honest) == {1: (0.375, 4), 2: (0.5, 4)}


def test_shards_add_up_to_one_sample():
    found = score(runs(left={1: "resolved", 2: "resolved"}, right={3: "resolved"}), FOUR)
    assert (pass_rates(found), found.submitted, found.runs) == ({1: (0.75, 4)}, 3, 2)


def test_a_run_is_no_sample_of_the_tasks_that_were_not_chosen_for_it():
    whole = runs(first=dict.fromkeys((1, 2, 3, 4), "resolved"))
    one = runs(FOUR[:1], second={1: "unresolved"})
    both = Results(whole.grades + one.grades, whole.submissions + one.submissions)
    assert pass_rates(score(both, FOUR)) == {1: (0.875, 4), 2: (1, 4)}


def test_a_prediction_that_still_waits_for_its_grade_counts_neither_way():
    stopped = runs(first={1: "resolved", 2: "resolved"})
    found = score(stopped._replace(grades=stopped.grades[:1]), FOUR)
    assert (pass_rates(found), found.submitted, found.errors) == ({1: (0.3333, 3)}, 2, 1)


def test_our_errors_count_in_no_rate_and_an_empty_patch_does():
    grades = [
        graded(1, cost_usd=1, input_tokens=90, output_tokens=10),
        graded(1, "unresolved", "second", cost_usd=2),
        graded(2, "empty"),
        graded(2, "error", "second"),
        graded(3, "error"),
    ]
    tasks = [task(1, patch_lines=200), task(2, issue_opened_at=MERGED - timedelta(3)), task(3)]
    found = score(Results(grades), tasks)
    assert pass_rates(found) == {1: (0.25, 2), 2: (0.5, 2)}
    assert (found.runs, found.errors, found.cost_usd, found.tokens) == (2, 2, 1.5, 100)
    by_size = {name: rate.value for name, rate in found.breakdowns["patch_lines"].items()}
    assert list(by_size.items()) == [("1 to 5", 0), ("over 150", 0.5)]
    assert list(found.breakdowns["issue_age"]) == ["a week"]


def test_correctly_resolved_is_given_only_once_every_resolved_patch_is_judged():
    judged = [graded(1, equivalent=True, judged_by="j"), graded(2, equivalent=False, judged_by="j")]
    assert (score_of(judged).correctly_resolved.value, score_of(judged).judged_by) == (0.5, ["j"])
    assert score_of([*judged, graded(3, judged_by="j")]).undecided == 1
    assert score_of([*judged, graded(3)]).correctly_resolved is None


def test_submitting_only_an_easy_task_does_not_lead():
    steady = [graded(n, "resolved" if n % 5 else "unresolved", model="steady") for n in range(20)]
    others = [graded(1, model=name) for name in ("lucky", "gold")] + [graded(1, "error")]
    results, tasks = Results(steady + others), list(map(task, range(20)))
    board = [(each.model, each.pass_at[1].value) for each in leaderboard(results, tasks)]
    assert board == [("steady", 0.8), ("lucky", 0.05)]
    assert pass_rates(control(results, tasks)) == {1: (1, 1)}


def test_compile_errors_are_counted_by_group():
    def codes(message):
        return codes_in(
            TestReport(
                collection_errors={
                    "a/lib": TestResult(status="failed", kind="compile", message=message)
                }
            )
        )

    assert codes("error: expected `;`\n// see E0999") == ["no code"]
    cut = codes("error[E0433]: no\nSome errors have detailed explanations: E0277, E0308, E0433.")
    found = score_of(
        [graded(1, "unresolved", compile_errors=cut), graded(2, compile_errors=["E0599"])]
    )
    assert found.compile_errors == {"types and traits": 2, "code organisation": 1}
