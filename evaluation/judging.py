"""Whether a patch that passes the tests is also right."""

from bugquarry.records import Grade, Task
from judges.equivalent import EQUIVALENT, Rivals
from judges.evidence import Case
from judges.judge import RULES, Judge


def judged(grade: Grade, task: Task, judge: Judge) -> Grade:
    """Rules know the real fix itself, and a patch that breaks a test. The rest needs a model."""
    if grade.status != "resolved" or (grade.judged_by == RULES):
        return grade
    if grade.broken_tests:
        return grade.but(equivalent=False, judged_by=RULES, judge_reason="it breaks other tests")
    real = Case(task.repo, task.problem_statement, task.patch, [])
    rivals, subject = Rivals(real, real._replace(patch=grade.patch)), f"grade {grade.digest[:16]}"
    found = Judge().decide(EQUIVALENT, rivals, subject).judgements["equivalent"]
    if found.answer == "no":
        if not judge.model or (grade.judged_by == judge.name and grade.equivalent is not None):
            return grade
        found = judge.decide(EQUIVALENT, rivals, subject).judgements["equivalent"]
    answer = {"yes": True, "no": False}.get(found.answer or "")
    return grade.but(equivalent=answer, judged_by=found.judged_by, judge_reason=found.reason)
