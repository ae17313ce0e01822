import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st

from bugquarry.settings import Settings
from evaluation.graded_reward import graded_reward
from evaluation.harbor import export
from tests.support import verified

TO_FIX = ["a", "b"]
TO_KEEP = ["c", "d", "e"]


@given(st.sets(st.sampled_from(TO_FIX + TO_KEEP)), st.sampled_from(TO_FIX + TO_KEEP))
def test_only_a_resolved_task_earns_all_and_no_passing_test_ever_costs(passed, another):
    reward = graded_reward(TO_FIX, TO_KEEP, passed)
    assert (reward == 1) == (len(passed) == 5)
    assert (reward == 0) == passed.isdisjoint(TO_FIX)
    assert graded_reward(TO_FIX, TO_KEEP, passed | {another}) >= reward


def test_a_harbor_task_counts_only_the_runners_own_lines(tmp_path):
    task = verified(1, image="image", FAIL_TO_PASS=TO_FIX, PASS_TO_PASS=TO_KEEP).task
    tests = export(task, tmp_path, Settings()) / "tests"
    printed = b"| PASSED b\n| \xff\rPASSED b\nPASSED a\nFAILED b\nPASSED c\nFAILED d\nFAILED e\n"
    command = [sys.executable, "-I", tests / "graded_reward.py", tests / "graded.json"]
    assert float(subprocess.check_output(command, input=printed)) == 1 / 4
