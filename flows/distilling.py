"""The distilling flow: learn a skill on some repositories, and measure it on the others."""

from pathlib import Path

from bugquarry.errors import Paused
from bugquarry.last_used import holding
from bugquarry.progress import reporter
from bugquarry.records import Grade, Task
from bugquarry.settings import Settings, load_settings
from flows.grading import grade, grade_each
from flows.runtime.decorator import flow
from flows.solving import solve_into
from judges.configured import model_for
from judges.judge import Judge
from solvers.runs import RunFolder, folder_name
from solvers.skills.study import AgentResult, Study, StudyFolder, new_study, open_study
from solvers.skills.training import judge_grades, learn_from_round, patches_of
from solvers.summary import Solved
from verifier.tasks.reading import current_tasks
from warehouse.database import load_spool
from warehouse.dataset import Dataset, dataset_for

_INTERRUPTED = "It was interrupted."


@flow(name="distill")
@holding()
def distill(
    *,
    release: Path | str | None = None,
    ids: list[str] | None = None,
    where: str | None = None,
    test_share: float = 0.3,
    test_repos: list[str] | None = None,
    out: Path | None = None,
    settings: Settings | None = None,
) -> Study:
    """Learn a skill from the agent's failures, and test the agent without it and with it."""
    settings = settings or load_settings()
    model = settings.needed_model()
    dataset = dataset_for(release, settings)
    if where is not None:
        ids = dataset.chosen(ids, where)
    wanted = new_study(dataset, ids or [], test_share, test_repos or [], settings)
    folder = open_study(out or settings.home / "skills" / folder_name(model), wanted)
    try:
        _train(folder, dataset, settings)
        _test(folder, dataset, settings)
    except Paused as pause:
        folder.save(problem=str(pause))
    finally:
        load_spool(settings.home)
    return folder.study


def _train(folder: StudyFolder, dataset: Dataset, settings: Settings) -> None:
    """Take each training task once, in rounds. The agent has the lessons of earlier rounds."""
    model = model_for(settings)
    for training_round in folder.remaining_rounds():
        tasks, _ = _solve(training_round.run, training_round.ids, dataset, settings)
        unjudged = _grade_without_storing(training_round.run, tasks, settings)
        grades = judge_grades(unjudged, tasks, Judge(model))
        learn_from_round(folder, training_round, tasks, grades, model)
    folder.write_skill()


def _test(folder: StudyFolder, dataset: Dataset, settings: Settings) -> None:
    """Solve and grade the test tasks, without the skill and then with it."""
    ids = folder.study.split.test
    for field, run in folder.test_runs().items():
        tasks, solved = _solve(run, ids, dataset, settings)
        ids = [task.instance_id for task in tasks]
        if not ids:
            raise Paused("No test task could be attempted.")
        graded = grade(run.predictions, release=dataset.release, ids=ids, settings=settings)
        if not graded.finished and not graded.report["error_ids"]:
            raise Paused(f"Grading is not finished: see {graded.report_file}.")
        result = AgentResult(
            predictions=run.predictions,
            score=graded.score,
            reproduction_rate=solved.reproduction_rate,
        )
        folder.save(**{field: result})
    folder.save(finished=True)


def _solve(
    run: RunFolder, ids: list[str], dataset: Dataset, settings: Settings
) -> tuple[list[Task], Solved]:
    """Attempt these tasks. Return those that can be attempted at all, and the run's totals."""
    tasks = list(current_tasks(dataset, ids))
    solved = solve_into(run, tasks, settings)
    if solved.attempted + len(solved.unworkable) < len(tasks):
        raise Paused(solved.problems[-1] if solved.problems else _INTERRUPTED)
    return [task for task in tasks if task.instance_id not in solved.unworkable], solved


def _grade_without_storing(run: RunFolder, tasks: list[Task], settings: Settings) -> list[Grade]:
    """Grade a training round. A skill in the making belongs on no leaderboard."""
    patches = patches_of(run, tasks, settings)
    grades = [patch.grade for patch in patches if patch.grade.status != "error"]
    grades += grade_each([patch for patch in patches if patch.grade.status == "error"], settings)
    if reporter.get().draining.is_set():
        raise Paused(_INTERRUPTED)
    return grades
