import pytest

from envbuilder.languages.python.language import Python
from envbuilder.runner.script import eval_script, spec_in
from envbuilder.runner.spec import TestSpec
from tests.support import verified
from verifier.tasks.upgrade import up_to_date

JOB = TestSpec(base_commit="a" * 40, suites=[], test_timeout=40, only=["t.py::test"])
HUNK = "@@ -1 +1 @@\n-a\n+b\n"


@pytest.mark.parametrize(("other", "strength"), [("CHANGES.md", None), ("other.py", 1.0)])
def test_a_stored_task_gets_todays_runner_and_no_unmeasured_strength(other, strength):
    script = eval_script(JOB, Python.driver)
    stored = verified(
        1,
        eval_script=script.replace("runner.main(driver)", "an_older_runner()"),
        patch="".join(f"diff --git a/{path} b/{path}\n{HUNK}" for path in ("calc.py", other)),
        test_strength=1.0,
    ).task
    task = up_to_date(stored)
    assert (task.eval_script, spec_in(task.eval_script)) == (script, JOB)
    assert task.test_strength == strength
    assert up_to_date(task) == task
