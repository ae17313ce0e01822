import pytest

from envbuilder.python.language import Python
from envbuilder.testrun import Job, eval_script, job_in
from reproducer.upgrade import up_to_date
from tests.support import verified

JOB = Job(base_commit="a" * 40, suites=[], test_timeout=40, only=["t.py::test"])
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
    assert (task.eval_script, job_in(task.eval_script)) == (script, JOB)
    assert task.test_strength == strength
    assert up_to_date(task) == task
