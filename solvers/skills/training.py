"""One round of training: from the agent's graded attempts to lessons."""

from collections.abc import Iterable

from bugquarry.llm.replies import CallContext, Model
from bugquarry.progress import reporter
from bugquarry.records import Grade, Prediction, Task
from bugquarry.settings import Settings
from evaluation.grading_run import PatchToTest
from evaluation.judging import judge_equivalence
from evaluation.runs import ungraded
from judges.judge import Judge
from solvers.runs import RunFolder
from solvers.skills.lessons import FailedAttempt, Lesson, has_failed, instructions_of, learn
from solvers.skills.study import Study, StudyFolder, TrainingRound


def patches_of(run: RunFolder, tasks: Iterable[Task], settings: Settings) -> list[PatchToTest]:
    """Return the agent's patch for each task that it has attempted, with a blank grade."""
    patches = []
    for task in tasks:
        trajectory = run.read(task)
        if trajectory:
            patch = trajectory.model_patch
            prediction = Prediction(instance_id=task.instance_id, model=run.name, patch=patch)
            patches.append(PatchToTest(task, ungraded(prediction, task, "training", settings)))
    return patches


def judge_grades(grades: Iterable[Grade], tasks: list[Task], judge: Judge) -> dict[str, Grade]:
    """Return the grades that have a verdict, by task, each judged against the real fix."""
    by_id = {task.instance_id: task for task in tasks}
    return {
        grade.instance_id: judge_equivalence(grade, by_id[grade.instance_id], judge)
        for grade in grades
        if grade.status != "error"
    }


def learn_from_round(
    folder: StudyFolder,
    training_round: TrainingRound,
    tasks: list[Task],
    grades: dict[str, Grade],
    model: Model,
) -> None:
    """Save a lesson for each task of a round. One that has no grade is skipped."""
    by_id = {task.instance_id: task for task in tasks}
    for name in training_round.ids:
        if name in grades:
            lesson = _lesson(folder.study, training_round.run, by_id[name], grades[name], model)
        else:
            lesson = Lesson(instance_id=name, verdict="skipped")
        detail = lesson.instruction or "; ".join(lesson.refusals)
        reporter.get().say(f"Lesson from {name}: {lesson.verdict}. {detail}")
        folder.save(lessons=[*folder.study.lessons, lesson])


def _lesson(study: Study, run: RunFolder, task: Task, grade: Grade, model: Model) -> Lesson:
    trajectory = run.read(task)
    if not trajectory or not has_failed(grade):
        return Lesson(instance_id=task.instance_id, verdict="solved")
    return learn(
        model,
        CallContext("lesson", f"lesson {run.subject(task)}"),
        FailedAttempt(task, trajectory, grade),
        instructions_of(study.lessons),
        study.split.train_repos + study.split.test_repos,
    )
