"""The rounds of a proof, with each test's verdict scripted by the side and the job."""

import pytest

from envbuilder.testrun import GRADING_SEED, Job, Run, Suite, Verdict
from reproducer.verify import MAX_HANGS, Trial

PASSED, FAILED = Verdict(status="passed"), Verdict(status="failed", kind="assertion")
SKIPPED, HANGS = Verdict(status="skipped"), Verdict(status="failed", kind="hang")
JOB = Job(
    base_commit="",
    suites=[Suite(folder="", files=["t.py"])],
    test_timeout=30,
    changed=["t.py"],
    touched=["t.py"],
    budgets={"t.py": 100},
)


def passes_if(condition):
    return PASSED if condition else FAILED


def honest(job, fixed):
    return passes_if(fixed)


def taking(before, after):
    def test(job, fixed):
        seconds = after if fixed else before
        return HANGS if seconds > job.test_timeout else PASSED.but(seconds=seconds)

    return test


def trial_of(tests, runs=None):
    def run(job, step, patch, once=False):
        if runs is not None:
            runs.append((job, bool(patch), once))
        ids = {f"t.py::{name}": test for name, test in tests.items()}
        chosen = [name for name in ids if job.only is None or name in job.only]
        return Run(tests={name: ids[name](job, bool(patch)) for name in chosen})

    return Trial(run, JOB, "fix")


def test_three_seeds_are_tried_and_the_last_round_is_the_shipped_job_in_fresh_containers():
    runs = []
    trial = trial_of({"new": honest, "dead": lambda *_: FAILED}, runs)
    assert trial.proof.fail_to_pass == ["t.py::new"]
    assert len(runs) == 6 and len({job.seed for job, _, _ in runs}) == 3
    assert runs[-2:] == [(trial.graded_job, False, True), (trial.graded_job, True, True)]
    assert (trial.graded_job.seed, trial.graded_job.only) == (GRADING_SEED, ["t.py::new"])


def test_a_test_that_leans_on_one_that_the_last_round_drops_goes_too():
    trial = trial_of(
        {
            "new": honest,
            "unlucky": lambda job, _: passes_if(job.seed != GRADING_SEED),
            "leaning": lambda job, _: passes_if(job.only is None or "t.py::unlucky" in job.only),
        }
    )
    assert trial.proof.flaky == ["t.py::unlucky", "t.py::leaning"]
    assert trial.graded_job.only == ["t.py::new"]


def test_a_test_that_needs_an_ungraded_one_makes_no_task():
    trial = trial_of(
        {
            "first": lambda _, fixed: PASSED if fixed else SKIPPED,
            "second": lambda job, fixed: passes_if(fixed and job.only is None),
        }
    )
    assert (trial.proof.outcome, trial.proof.flaky) == ("flaky", ["t.py::second"])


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
    assert trial_of({"load": taking(before, after)}).proof.outcome == outcome


def test_only_hangs_that_were_given_their_time_are_graded():
    tests = {f"wait{number}": taking(float("inf"), 1) for number in range(MAX_HANGS + 2)}
    assert len(trial_of(tests).proof.fail_to_pass) == MAX_HANGS


def test_the_shipped_limit_leaves_room_for_a_slower_machine():
    trial = trial_of({"new": honest, "long": taking(20, 20)})
    assert trial.proof.pass_to_pass == ["t.py::long"]
    assert trial.graded_job.test_timeout == 80


def test_the_sibling_of_a_flaky_case_must_earn_its_place():
    trial = trial_of(
        {
            "order[often]": lambda job, fixed: passes_if(fixed or job.seed == 2),
            "order[seldom]": lambda job, fixed: passes_if(fixed or job.seed == 9),
            "order[never]": honest,
        }
    )
    assert trial.proof.fail_to_pass == ["t.py::order[never]"]
    assert trial.graded_job.only == ["t.py::order[never]"]


@pytest.mark.parametrize(("unit", "outcome"), [("lb", "verified"), ("pfund", "no_fail_to_pass")])
def test_a_method_that_the_fix_generates_is_graded_or_there_is_no_task(unit, outcome):
    generated = f"t.py::Units::test_{unit}"

    def run(job, step, patch, once=False):
        tests = {"t.py::Units::test_all": passes_if(patch)}
        return Run(tests=tests | ({generated: PASSED} if patch else {}), loaded=["t.py"])

    proof = Trial(run, JOB.but(test_patch="+KNOWN = {'lb': 454}"), "fix").proof
    assert proof.outcome == outcome
    assert generated in (proof.fail_to_pass or proof.reason)


def test_a_changed_file_runs_whole_where_its_budget_hides_the_bugs_test():
    def run(job, step, patch, once=False):
        if job.budgets:
            return Run(tests={"t.py::early": PASSED}, cut=["t.py"])
        return Run(tests={"t.py::early": PASSED, "t.py::late": passes_if(patch)})

    assert Trial(run, JOB, "fix").proof.fail_to_pass == ["t.py::late"]


def test_a_suite_that_is_too_slow_is_cut_to_the_fixs_own_tests():
    def run(job, step, patch, once=False):
        if any(job.budgets.values()):
            return Run(stopped=True, log="error: stopped at the time limit of 900 s")
        return Run(tests={"t.py::new": passes_if(patch)})

    assert Trial(run, JOB, "fix").proof.outcome == "verified"
