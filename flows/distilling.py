"""The distilling flow: learn a skill on some repositories, and measure it on the others."""

from functools import partial
from pathlib import Path

from prefect import flow

from bugquarry.errors import Paused, UsageError
from bugquarry.files import write_whole
from bugquarry.model.replies import Errand
from bugquarry.progress import watcher
from bugquarry.records import Prediction, Record, Task
from bugquarry.settings import Settings, load_settings
from bugquarry.usage import holding
from evaluation.judging import judged
from evaluation.metrics import Rate, Score
from evaluation.runs import ungraded
from flows import dispatch
from flows.grading import grade, grade_at
from flows.judging import panel_for
from flows.solving import Solved, folder_name, solve_into
from solvers import skills
from solvers.lessons import Lesson, has_failed, instructions_of, learn
from solvers.records import Strategy
from solvers.runs import RunFolder
from solvers.split import Split, split_tasks
from warehouse.database import load_spool
from warehouse.shelf import Shelf, shelf_for


class Side(Record):
    """The agent on the test tasks."""

    predictions: Path
    score: Score
    reproduction_rate: Rate | None


class Study(Record):
    """It is saved after each round, and a later run goes on from it."""

    model: str
    split: Split
    lessons: list[Lesson] = []
    skill: Path | None = None
    """Set once it is frozen."""
    without_skill: Side | None = None
    with_skill: Side | None = None
    problem: str | None = None
    finished: bool = False


@flow(name="distill", task_runner=dispatch.threads())
@holding()
def distill(
    *,
    release: Path | str | None = None,
    ids: list[str] | None = None,
    test_share: float = 0.3,
    test_repos: list[str] | None = None,
    out: Path | None = None,
    settings: Settings | None = None,
) -> Study:
    settings = settings or load_settings()
    model, shelf = settings.needed_model(), shelf_for(release, settings)
    chosen = set(shelf.chosen(ids))
    repos = {it["instance_id"]: it["repo"] for it in shelf.facts() if it["instance_id"] in chosen}
    wanted = Study(model=model, split=split_tasks(repos, test_share, test_repos or []))
    folder = out or settings.home / "skills" / folder_name(model)
    distiller = _Distiller(folder, wanted, shelf, settings)
    try:
        distiller.train()
        distiller.test()
    except Paused as pause:
        distiller.save(problem=str(pause))
    finally:
        load_spool(settings.home)
    return distiller.study


class _Distiller:
    def __init__(self, folder: Path, wanted: Study, shelf: Shelf, settings: Settings) -> None:
        self.folder, self.shelf, self.settings = folder, shelf, settings
        self.panel = panel_for(settings)
        self.study = _resumed(folder / "study.json", wanted)
        self.save(problem=None, finished=False)

    def save(self, **changes: object) -> None:
        self.study = self.study.but(**changes)
        write_whole(self.folder / "study.json", self.study.model_dump_json(indent=2))

    def train(self) -> None:
        """One pass, in rounds of `workers` tasks. Each round has the lessons of those before."""
        while not self.study.skill:
            done = len(self.study.lessons)
            if names := self.study.split.train[done : done + self.settings.workers]:
                self.save(lessons=self._round(f"train/{done}", list(self.shelf.tasks(names))))
            else:
                self.save(skill=self.folder / skills.NAME / "SKILL.md")
        write_whole(self.study.skill, skills.skill_file(instructions_of(self.study.lessons)))

    def test(self) -> None:
        self.save(without_skill=self._side("without-skill", Strategy()))
        if (strategy := self._strategy()).skill:
            self.save(with_skill=self._side("with-skill", strategy))
        self.save(finished=True)

    def _strategy(self) -> Strategy:
        known = instructions_of(self.study.lessons)
        return Strategy(skill=skills.body_of(skills.skill_file(known)) if known else "")

    def _round(self, name: str, tasks: list[Task]) -> list[Lesson]:
        """These grades are not stored: a skill in the making belongs on no leaderboard."""
        run, _ = self._solved(name, self._strategy(), tasks)
        attempts = {it.instance_id: it for it in map(run.read, tasks) if it}
        grades = {}
        for task in tasks:
            patch = attempts[task.instance_id].model_patch
            given = Prediction(instance_id=task.instance_id, model=run.name, patch=patch)
            grades[task.instance_id] = ungraded(given, task, name, self.settings)
        for task, ending in dispatch.over(
            [task for task in tasks if grades[task.instance_id].status == "error"],
            lambda task, seat: seat.run(partial(grade_at, grades[task.instance_id], task)),
            self.settings,
            name="grade",
        ):
            if isinstance(ending, BaseException):
                raise Paused(f"{task.instance_id}: {dispatch.explain(ending)}")
            watcher.get().finished(task.instance_id, ending.status, ending.reason)
            grades[task.instance_id] = judged(ending, task, self.panel)
        lessons, split = list(self.study.lessons), self.study.split
        for task in tasks:
            if (found := grades[task.instance_id]).status == "error":
                raise Paused("It was interrupted.")
            lesson = Lesson(instance_id=task.instance_id, verdict="solved")
            if has_failed(found) and self.panel.model:
                lesson = learn(
                    self.panel.model,
                    Errand("lesson", f"lesson {run.subject(task)}"),
                    (task, attempts[task.instance_id], found),
                    instructions_of(lessons),
                    split.train_repos + split.test_repos,
                )
                told = lesson.instruction or "; ".join(lesson.refusals)
                watcher.get().say(f"Lesson from {task.instance_id}: {lesson.verdict}. {told}")
            lessons.append(lesson)
        return lessons

    def _side(self, name: str, strategy: Strategy) -> Side:
        ids = self.study.split.test
        _, solved = self._solved(name, strategy, list(self.shelf.tasks(ids)))
        graded = grade(
            solved.predictions, release=self.shelf.release, ids=ids, settings=self.settings
        )
        if not graded.finished:
            raise Paused(f"Grading is not finished: see {graded.report_file}.")
        return Side(
            predictions=solved.predictions,
            score=graded.score,
            reproduction_rate=solved.reproduction_rate,
        )

    def _solved(self, name: str, strategy: Strategy, tasks: list[Task]) -> tuple[RunFolder, Solved]:
        run = RunFolder(self.folder / name, self.study.model, strategy)
        if not (solved := solve_into(run, tasks, self.settings)).finished:
            raise Paused(next(iter(solved.problems), "It was interrupted."))
        return run, solved


def _resumed(file: Path, wanted: Study) -> Study:
    if not file.exists():
        return wanted
    try:
        earlier = Study.model_validate_json(file.read_bytes())
    except ValueError:
        raise UsageError(f"{file} is no study of distill's. Name another --out.") from None
    if (earlier.model, earlier.split) != (wanted.model, wanted.split):
        mend = "Name another --out; or to go on, give its --release and flags again."
        raise UsageError(f"{file.parent} holds a study with another model or other tasks. {mend}")
    return earlier.but(skill=earlier.skill and file.parent / skills.NAME / "SKILL.md")
