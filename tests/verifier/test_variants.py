"""Which runs settle a variant, and which failures are believed."""

import pytest

from bugquarry.records import Outcome
from envbuilder.runner.report import TestReport
from envbuilder.runner.spec import Suite, TestSpec
from tests.stand_ins.scripted_docker import FAILED, PASSED
from verifier.audit.variants import VariantRunner
from verifier.validation.classify import Proof
from verifier.validation.first_run import FirstRun
from verifier.validation.validate import Validation

OLD, NEW = "t.py::old", "t.py::new"
SPEC = TestSpec(base_commit="a", suites=[Suite(folder="", files=["t.py"])], test_timeout=1)
VALIDATION = Validation(
    proof=Proof(Outcome.VERIFIED, "", [NEW], [OLD]),
    first_run=FirstRun(test_spec=SPEC, report=TestReport()),
    graded_spec=SPEC.narrowed([OLD, NEW]),
    failure_before_fix="",
    warm=True,
)


def judge(patches, fails=lambda test, together, fresh: False):
    """A patch is the name of the test that it breaks. Returns the verdicts and the runs."""
    runs = []

    def run(test_spec, step, patch, fresh=False):
        together = len(test_spec.only) > 1
        runs.append((patch, together, fresh))
        broken = [test for test in test_spec.only if test == patch or fails(test, together, fresh)]
        return TestReport(tests={t: FAILED if t in broken else PASSED for t in test_spec.only})

    variants = VariantRunner(run, VALIDATION, "the fix")
    return [variants.judge(patch, "").resolves for patch in patches], runs


def test_the_fail_to_pass_tests_settle_most_variants_with_one_control():
    verdicts, runs = judge([NEW, NEW])
    assert verdicts == [False, False]
    assert runs == [(NEW, False, False), ("the fix", False, False), (NEW, False, False)]


@pytest.mark.parametrize(
    "fails",
    [
        lambda test, together, fresh: False,
        lambda test, together, fresh: not together,
        lambda test, together, fresh: test == OLD and not fresh,
        lambda test, together, fresh: not fresh,
    ],
    ids=["sound", "fails alone", "an old test fails warm", "all fail warm"],
)
def test_a_shortcut_changes_no_verdict(fails):
    verdicts, _ = judge(["nothing", NEW, OLD, "nothing"], fails)
    assert verdicts == [True, False, False, True]
