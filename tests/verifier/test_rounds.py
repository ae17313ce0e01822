"""The rounds of a proof, with each test's result scripted by the side and the test spec."""

import pytest

from envbuilder.runner.report import TestReport, TestResult
from envbuilder.runner.spec import GRADING_SEED, Suite, TestSpec
from verifier.validation.first_run import first_run
from verifier.validation.validate import MAX_HANGS, validate

PASSED, FAILED = TestResult(status="passed"), TestResult(status="failed", kind="assertion")
SKIPPED, HANGS = TestResult(status="skipped"), TestResult(status="failed", kind="hang")
SPEC = TestSpec(
    base_commit="",
    suites=[Suite(folder="", files=["t.py"])],
    test_timeout=30,
    changed=["t.py"],
    touched=["t.py"],
    budgets={"t.py": 100},
)


def passes_if(condition):
    return PASSED if condition else FAILED


def honest(test_spec, fixed):
    return passes_if(fixed)


def taking(before, after):
    def test(test_spec, fixed):
        seconds = after if fixed else before
        return HANGS if seconds > test_spec.test_timeout else PASSED.but(seconds=seconds)

    return test


def validated(run, test_spec, patch):
    return validate(run, first_run(run, test_spec, patch), patch)


def validation_of(tests, runs=None):
    def run(test_spec, step, patch, fresh=False):
        if runs is not None:
            runs.append((test_spec, bool(patch), fresh))
        ids = {f"t.py::{name}": test for name, test in tests.items()}
        chosen = [name for name in ids if test_spec.only is None or name in test_spec.only]
        return TestReport(tests={name: ids[name](test_spec, bool(patch)) for name in chosen})

    return validated(run, SPEC, "fix")


def test_three_seeds_are_tried_and_the_last_round_is_the_shipped_spec_in_fresh_containers():
    runs = []
    validation = validation_of({"new": honest, "dead": lambda *_: FAILED}, runs)
    assert validation.proof.fail_to_pass == ["t.py::new"]
    assert len(runs) == 6 and len({test_spec.seed for test_spec, _, _ in runs}) == 3
    assert runs[-2:] == [
        (validation.graded_spec, False, True),
        (validation.graded_spec, True, True),
    ]
    assert (validation.graded_spec.seed, validation.graded_spec.only) == (
        GRADING_SEED,
        ["t.py::new"],
    )


def test_a_test_that_leans_on_one_that_the_last_round_drops_goes_too():
    validation = validation_of(
        {
            "new": honest,
            "unlucky": lambda test_spec, _: passes_if(test_spec.seed != GRADING_SEED),
            "leaning": lambda test_spec, _: passes_if(
                test_spec.only is None or "t.py::unlucky" in test_spec.only
            ),
        }
    )
    assert validation.proof.flaky == ["t.py::unlucky", "t.py::leaning"]
    assert validation.graded_spec.only == ["t.py::new"]


def test_a_test_that_needs_an_ungraded_one_makes_no_task():
    validation = validation_of(
        {
            "first": lambda _, fixed: PASSED if fixed else SKIPPED,
            "second": lambda test_spec, fixed: passes_if(fixed and test_spec.only is None),
        }
    )
    assert (validation.proof.outcome, validation.proof.flaky) == ("flaky", ["t.py::second"])


@pytest.mark.parametrize(
    ("before", "after", "outcome"),
    [
        (34, 10, "no_fail_to_pass"),
        (100, 0.1, "no_fail_to_pass"),
        (25, 31, "timeout"),
        (float("inf"), 0.1, "verified"),
        (1, float("inf"), "regression"),
    ],
)
def test_slow_is_not_failing(before, after, outcome):
    assert validation_of({"load": taking(before, after)}).proof.outcome == outcome


def test_only_hangs_that_were_given_their_time_are_graded():
    tests = {f"wait{number}": taking(float("inf"), 1) for number in range(MAX_HANGS + 2)}
    assert len(validation_of(tests).proof.fail_to_pass) == MAX_HANGS


def test_the_shipped_limit_leaves_room_for_a_slower_machine():
    validation = validation_of({"new": honest, "long": taking(20, 20)})
    assert validation.proof.pass_to_pass == ["t.py::long"]
    assert validation.graded_spec.test_timeout == 80


def test_the_sibling_of_a_flaky_case_must_earn_its_place():
    validation = validation_of(
        {
            "order[often]": lambda test_spec, fixed: passes_if(fixed or test_spec.seed == 2),
            "order[seldom]": lambda test_spec, fixed: passes_if(fixed or test_spec.seed == 9),
            "order[never]": honest,
        }
    )
    assert validation.proof.fail_to_pass == ["t.py::order[never]"]
    assert validation.graded_spec.only == ["t.py::order[never]"]


@pytest.mark.parametrize(("unit", "outcome"), [("lb", "verified"), ("pfund", "no_fail_to_pass")])
def test_a_method_that_the_fix_generates_is_graded_or_there_is_no_task(unit, outcome):
    generated = f"t.py::Units::test_{unit}"

    def run(test_spec, step, patch, fresh=False):
        tests = {"t.py::Units::test_all": passes_if(patch)}
        return TestReport(tests=tests | ({generated: PASSED} if patch else {}), loaded=["t.py"])

    proof = validated(run, SPEC.but(test_patch="+KNOWN = {'lb': 454}"), "fix").proof
    assert proof.outcome == outcome
    assert generated in (proof.fail_to_pass or proof.reason)


def test_a_changed_file_runs_whole_where_its_budget_hides_the_bugs_test():
    def run(test_spec, step, patch, fresh=False):
        if test_spec.budgets:
            return TestReport(tests={"t.py::early": PASSED}, cut=["t.py"])
        return TestReport(tests={"t.py::early": PASSED, "t.py::late": passes_if(patch)})

    assert validated(run, SPEC, "fix").proof.fail_to_pass == ["t.py::late"]


def test_a_suite_that_is_too_slow_is_cut_to_the_fixs_own_tests():
    def run(test_spec, step, patch, fresh=False):
        if any(test_spec.budgets.values()):
            return TestReport(stopped=True, log="error: stopped at the time limit of 900 s")
        return TestReport(tests={"t.py::new": passes_if(patch)})

    assert validated(run, SPEC, "fix").proof.outcome == "verified"
