"""Which runs settle a variant, and which failures are believed."""

import pytest

from envbuilder.languages.registry import language_named
from envbuilder.runner.report import TestReport, TestResult
from envbuilder.runner.spec import Suite, TestSpec
from tests.stand_ins.scripted_docker import FAILED, PASSED
from tests.support import verified
from verifier.audit.proved_task import ProvedTask
from verifier.audit.variants import Budget, VariantRunner
from verifier.triage.rules import Fix

OLD, NEW = "t.py::old", "t.py::new"
SPEC = TestSpec(base_commit="a", suites=[Suite(folder="", files=["t.py"])], test_timeout=1)
PROVED = ProvedTask(
    task=verified(1, patch="the fix", FAIL_TO_PASS=[NEW], PASS_TO_PASS=[OLD]).task,
    fix=Fix(language_named("python"), None, "", "", None),
    test_spec=SPEC.narrowed([OLD, NEW]),
    failures={},
    slowest=0,
    warm_seed=1,
)


def judge(patches, fails=lambda test, together, fresh: False, failure=FAILED):
    """A patch is the name of the test that it breaks. Returns the verdicts and the runs."""
    runs = []

    def run(test_spec, step, patch, fresh=False):
        together = len(test_spec.only) > 1
        runs.append((patch, together, fresh))
        broken = [test for test in test_spec.only if test == patch or fails(test, together, fresh)]
        return TestReport(tests={t: failure if t in broken else PASSED for t in test_spec.only})

    variants = VariantRunner(run, PROVED, Budget(1))
    return [variants.judge(patch, "") for patch in patches], runs


def test_the_fail_to_pass_tests_settle_most_variants_with_one_control():
    verdicts, runs = judge([NEW, NEW])
    assert [verdict.failed for verdict in verdicts] == [[NEW], [NEW]]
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
    assert [verdict.failed for verdict in verdicts] == [[], [NEW], [OLD], []]


@pytest.mark.parametrize(
    ("kind", "error", "builds"),
    [
        ("exception", "TypeError: unsupported operand type(s) for +: 'int' and 'str'", True),
        ("exception", "NameError: name 'limit' is not defined", False),
        ("exception", "TypeError: f() got an unexpected keyword argument 'limit'", False),
        ("exception", "TypeError: f() missing 1 required keyword-only argument: 'limit'", False),
        ("import", "ImportError: cannot import name 'f'", False),
    ],
)
def test_python_that_a_compiler_would_refuse_does_not_build(kind, error, builds):
    failure = TestResult(status="failed", kind=kind, message=f"t.py:3: in new\nE   {error}")
    (verdict,), _ = judge([NEW], failure=failure)
    assert verdict.builds == builds
