"""The distilling flow: learn a skill on some repositories, and measure it on the others."""

from pathlib import Path

from bugquarry.errors import Paused, UsageError
from bugquarry.files import atomic_write
from bugquarry.last_used import holding
from bugquarry.llm.replies import CallContext
from bugquarry.progress import reporter
from bugquarry.records import Grade, Prediction, Record, Task
from bugquarry.secrets import explain
from bugquarry.settings import Settings, load_settings
from evaluation.judging import judged
from evaluation.metrics import Rate, Score
from evaluation.runs import text_digest, ungraded
from flows.grading import grade, grade_each
from flows.runtime.decorator import flow
from flows.solving import Solved, folder_name, solve_into
from judges.configured import model_for
from judges.judge import Judge
from solvers.records import Strategy
from solvers.runs import RunFolder
from solvers.skills import skill_file
from solvers.skills.lessons import Lesson, has_failed, instructions_of, learn
from solvers.skills.split import Split, split_tasks
from verifier.tasks.reading import current_tasks
from warehouse.database import load_spool
from warehouse.dataset import Dataset, dataset_for


class Side(Record):
    """The agent on the test tasks."""

    predictions: Path
    score: Score
    reproduction_rate: Rate | None


class Study(Record):
    """It is saved after each lesson, and a later run goes on from it."""

    model: str
    options: dict[str, object]
    split: Split
    fixes: dict[str, str] = {}
    """A digest of each task's real fix, as another release may use its id for another."""
    round_size: int
    lessons: list[Lesson] = []
    skill: Path | None = None
    """Set once it is frozen."""
    without_skill: Side | None = None
    with_skill: Side | None = None
    problem: str | None = None
    finished: bool = False


@flow(name="distill")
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
    model, dataset = settings.needed_model(), dataset_for(release, settings)
    chosen = set(dataset.chosen(ids))
    repos = {it["instance_id"]: it["repo"] for it in dataset.facts() if it["instance_id"] in chosen}
    wanted = Study(
        model=model,
        options={
            "ids": sorted(ids or []),
            "test_share": test_share,
            "test_repos": test_repos or [],
        },
        split=split_tasks(repos, test_share, test_repos or []),
        fixes={task.instance_id: text_digest(task.patch) for task in dataset.tasks(sorted(chosen))},
        round_size=settings.workers,
    )
    folder = out or settings.home / "skills" / folder_name(model)
    distiller = _Distiller(folder, wanted, dataset, settings)
    try:
        distiller.train()
        distiller.test()
    except Paused as pause:
        distiller.save(problem=str(pause))
    finally:
        load_spool(settings.home)
    return distiller.study


class _Distiller:
    def __init__(self, folder: Path, wanted: Study, dataset: Dataset, settings: Settings) -> None:
        self.folder, self.dataset, self.settings = folder, dataset, settings
        self.model = model_for(settings)
        self.study = _resumed(folder, wanted)
        self.save(problem=None, finished=False)

    def save(self, **changes: object) -> None:
        self.study = self.study.but(**changes)
        atomic_write(self.folder / "study.json", self.study.model_dump_json(indent=2))

    def train(self) -> None:
        """One pass, in rounds. The agent has the lessons of the rounds before."""
        train, size = self.study.split.train, self.study.round_size
        while (done := len(self.study.lessons)) < len(train):
            start = done - done % size
            run = self._run(f"train/{start}", self.study.lessons[:start])
            tasks = self._attempted(run, names := train[done : start + size])[0]
            grades = self._graded(run, list(tasks.values()))
            for name in names:
                lesson = Lesson(instance_id=name, verdict="skipped")
                if name in grades:
                    lesson = self._lesson(run, tasks[name], grades[name])
                told = lesson.instruction or "; ".join(lesson.refusals)
                reporter.get().say(f"Lesson from {name}: {lesson.verdict}. {told}")
                self.save(lessons=[*self.study.lessons, lesson])
        file = _skill_file(self.folder)
        if not file.exists():  # It is frozen, and the user may have edited it since.
            atomic_write(file, skill_file.skill_file(instructions_of(self.study.lessons)))
        self.save(skill=file)

    def test(self) -> None:
        """A task that cannot be attempted counts on neither side."""
        lessons = self.study.lessons
        runs = {"without_skill": self._run("without-skill", [])}
        runs |= {"with_skill": self._run("with-skill", lessons)} if instructions_of(lessons) else {}
        ids = self.study.split.test
        for side, run in runs.items():
            tasks, solved = self._attempted(run, ids)
            if not (ids := list(tasks)):
                raise Paused("No test task could be attempted.")
            graded = grade(
                run.predictions, release=self.dataset.release, ids=ids, settings=self.settings
            )
            if not graded.finished and not graded.report["error_ids"]:
                raise Paused(f"Grading is not finished: see {graded.report_file}.")
            rate = solved.reproduction_rate
            found = Side(predictions=run.predictions, score=graded.score, reproduction_rate=rate)
            self.save(**{side: found})
        self.save(finished=True)

    def _run(self, name: str, lessons: list[Lesson]) -> RunFolder:
        known = instructions_of(lessons)
        strategy = Strategy(skill=skill_file.body_of(skill_file.skill_file(known)) if known else "")
        return RunFolder(self.folder / name, self.study.model, strategy)

    def _attempted(self, run: RunFolder, ids: list[str]) -> tuple[dict[str, Task], Solved]:
        tasks = list(current_tasks(self.dataset, ids))
        solved = solve_into(run, tasks, self.settings)
        if solved.attempted + len(solved.unworkable) < len(tasks):
            raise Paused(next(reversed(solved.problems), "It was interrupted."))
        return {
            it.instance_id: it for it in tasks if it.instance_id not in solved.unworkable
        }, solved

    def _graded(self, run: RunFolder, tasks: list[Task]) -> dict[str, Grade]:
        """These are not stored: a skill in the making belongs on no leaderboard."""
        grades = {}
        for task, it in ((task, it) for task in tasks if (it := run.read(task))):
            given = Prediction(instance_id=it.instance_id, model=run.name, patch=it.model_patch)
            grades[it.instance_id] = ungraded(given, task, "training", self.settings)
        due = [task for task in tasks if grades[task.instance_id].status == "error"]
        for task, ending in grade_each(due, grades, self.settings):
            if isinstance(ending, BaseException):
                ending = grades[task.instance_id].but(reason=explain(ending))
            reporter.get().finished(task.instance_id, ending.status, ending.reason)
            grades[task.instance_id] = judged(ending, task, Judge(self.model))
        if reporter.get().draining.is_set():
            raise Paused("It was interrupted.")
        return {name: each for name, each in grades.items() if each.status != "error"}

    def _lesson(self, run: RunFolder, task: Task, found: Grade) -> Lesson:
        if not has_failed(found) or not (attempt := run.read(task)):
            return Lesson(instance_id=task.instance_id, verdict="solved")
        return learn(
            self.model,
            CallContext("lesson", f"lesson {run.subject(task)}"),
            (task, attempt, found),
            instructions_of(self.study.lessons),
            self.study.split.train_repos + self.study.split.test_repos,
        )


def _skill_file(folder: Path) -> Path:
    return folder / skill_file.NAME / "SKILL.md"


def _resumed(folder: Path, wanted: Study) -> Study:
    """Return the study that the folder holds, or else `wanted`. Anything else there is refused."""
    file = folder / "study.json"
    if not file.exists():
        if _skill_file(folder).exists():
            raise UsageError(f"{folder} holds a skill of no study. Name another --out.")
        return wanted
    try:
        earlier = Study.model_validate_json(file.read_bytes())
    except ValueError:
        raise UsageError(f"{file} is no study of distill's. Name another --out.") from None
    if (earlier.model, earlier.options) != (wanted.model, wanted.options):
        remedy = "Name another --out; or to go on, give the same ones again."
        raise UsageError(f"{file.parent} holds a study with another model or other flags. {remedy}")
    shared = {*earlier.split.train, *earlier.split.test} & wanted.fixes.keys()
    fixes = wanted.fixes | earlier.fixes
    if not shared or any(fixes[name] != wanted.fixes[name] for name in shared):
        raise UsageError(f"{file.parent} holds a study of other tasks. Name another --out.")
    return earlier.but(fixes=earlier.fixes or wanted.fixes)
