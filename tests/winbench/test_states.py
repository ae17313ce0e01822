"""What Prefect's server sees of winbench's samples."""

import json
import subprocess
import sys

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.system


def test_a_wrong_solution_is_grey_and_only_our_own_fault_is_red(tmp_path):
    command = [sys.executable, "-m", "tests.winbench.scripted_run", tmp_path]
    seen = json.loads(subprocess.check_output(command, cwd=ROOT))
    assert seen["raised"] == "Wine is gone."
    assert seen["states"] == {
        "sample right": ["COMPLETED", "Passed", ""],
        "sample wrong": ["CANCELLED", "Not passed", "it does not compile"],
        "sample broken": ["FAILED", "Error", "Wine is gone."],
    }
