"""Deciding whether a patch that passes the tests is also equivalent to the real fix."""

from bugquarry.records import Grade, Task
from judges.equivalent import EQUIVALENT, PatchPair
from judges.evidence import FixEvidence
from judges.judge import RULES, Judge

_ANSWERS = {"yes": True, "no": False}


def judge_equivalence(grade: Grade, task: Task, judge: Judge) -> Grade:
    """Return the grade with `equivalent` filled in, if it is resolved and can be judged.

    Rules recognise the real fix itself, and a patch that breaks a test. The rest needs a model.
    """
    if grade.status != "resolved" or grade.judged_by == RULES:
        return grade
    if grade.broken_tests:
        return grade.but(equivalent=False, judged_by=RULES, judge_reason="it breaks other tests")

    real = FixEvidence(task.repo, task.problem_statement, task.patch, [])
    patches = PatchPair(real, real._replace(patch=grade.patch))
    subject = f"grade {grade.digest[:16]}"
    rules = Judge()
    judgement = rules.decide(EQUIVALENT, patches, subject).judgements["equivalent"]
    if judgement.answer == "no":
        is_decided = grade.judged_by == judge.name and grade.equivalent is not None
        if is_decided or not judge.model:
            return grade
        judgement = judge.decide(EQUIVALENT, patches, subject).judgements["equivalent"]
    return grade.but(
        equivalent=_ANSWERS.get(judgement.answer or ""),
        judged_by=judgement.judged_by,
        judge_reason=judgement.reason,
    )
