import pytest

from envbuilder.runner.report import TestReport, TestResult
from envbuilder.runner.spec import TestSpec
from verifier.validation.classify import TestHistory

JOB = TestSpec(base_commit="", suites=[], test_timeout=1, changed=["t.py"], touched=["t.py::new"])
VERDICTS = {
    "P": TestResult(status="passed"),
    "F": TestResult(status="failed", kind="assertion"),
    "H": TestResult(status="failed", kind="hang"),
    "S": TestResult(status="skipped"),
}


def proof(**stories):
    """A story is three runs before the fix and three after. `-` is a test that is not there."""
    runs = [
        TestReport(
            tests={f"t.py::{t}": VERDICTS[s[at]] for t, s in stories.items() if s[at] != "-"}
        )
        for at in (0, 1, 2, 4, 5, 6)
    ]
    evidence = TestHistory(JOB, runs[0], runs[3], TestReport())
    for before, after in zip(runs[1:3], runs[4:], strict=True):
        evidence.add(evidence.contenders(), before, after)
    return evidence.proof()


@pytest.mark.parametrize(
    ("story", "outcome"),
    [
        ("FFF PPP", "verified"),
        ("HFH PPP", "verified"),
        ("FPF PPP", "flaky"),
        ("FFF PFP", "flaky"),
        ("FFF P-P", "flaky"),
        ("SSS PPP", "no_fail_to_pass"),
        ("--- PPP", "no_fail_to_pass"),
        ("FFF SSS", "no_fail_to_pass"),
        ("PPP PPP", "no_fail_to_pass"),
        ("FFF HHH", "timeout"),
        ("PPP FFF", "regression"),
    ],
)
def test_one_test(story, outcome):
    assert proof(new=story).outcome == outcome


def test_a_flaky_test_is_recorded_and_is_no_regression():
    found = proof(new="FFF PPP", kept="PPP PPP", odd="PPP FPF", dead="F-- F--")
    assert (found.fail_to_pass, found.pass_to_pass) == (["t.py::new"], ["t.py::kept"])
    assert (found.outcome, found.flaky) == ("verified", ["t.py::odd"])


def test_a_regression_outweighs_a_proof():
    assert proof(new="FFF PPP", old="PPP FFF").outcome == "regression"


@pytest.mark.parametrize(
    ("error_before", "words"),
    [("E NameError: zones", "neither before nor after"), ("E ImportError: new", "not load after")],
)
def test_a_file_that_fails_alike_on_both_sides_is_not_blamed_on_the_fix(error_before, words):
    before, after = (
        TestReport(collection_errors={"t.py": TestResult(status="failed", message=error)})
        for error in (error_before, "E NameError: zones")
    )
    assert words in TestHistory(JOB, before, after, TestReport()).proof().reason
