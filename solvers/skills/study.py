"""The record of a `distill` study, and the folder in which it is saved after each lesson."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bugquarry.errors import UsageError
from bugquarry.files import atomic_write
from bugquarry.records import Record
from bugquarry.settings import Settings
from evaluation.metrics import Rate, Score
from evaluation.runs import text_digest
from solvers.records import Strategy
from solvers.runs import RunFolder, open_run
from solvers.skills import skill_file
from solvers.skills.lessons import Lesson, instructions_of
from solvers.skills.split import TrainTestSplit, split_tasks
from warehouse.dataset import Dataset

_STUDY = "study.json"
_SKILL = Path(skill_file.NAME, "SKILL.md")


class AgentResult(Record):
    """How the agent did on the test tasks, with the skill or without it."""

    predictions: Path
    score: Score
    reproduction_rate: Rate | None


class Study(Record):
    """What `distill` returns, and what a later run goes on from."""

    model: str
    options: dict[str, object]
    split: TrainTestSplit
    fixes: dict[str, str] = {}
    """A digest of each task's real fix, as another release may use its id for another."""
    round_size: int
    lessons: list[Lesson] = []
    skill: Path | None = None
    """Set once training is over."""
    without_skill: AgentResult | None = None
    with_skill: AgentResult | None = None
    problem: str | None = None
    finished: bool = False


class TrainingRound(NamedTuple):
    """Training tasks that the agent takes with the same instructions."""

    run: RunFolder
    ids: list[str]


class StudyFolder:
    """A study and its files. `open_study` gives one."""

    def __init__(self, path: Path, study: Study) -> None:
        self.path = path
        self.study = study

    def save(self, **changes: object) -> None:
        """Change some fields of the study, and write it."""
        self.study = self.study.but(**changes)
        atomic_write(self.path / _STUDY, self.study.model_dump_json(indent=2))

    def remaining_rounds(self) -> Iterator[TrainingRound]:
        """Yield each unfinished round. Its lessons must be saved before the next is asked for."""
        train = self.study.split.train
        size = self.study.round_size
        while len(self.study.lessons) < len(train):
            done = len(self.study.lessons)
            start = done - done % size
            run = self._open_run(f"train/{start}", self.study.lessons[:start])
            yield TrainingRound(run, train[done : start + size])

    def write_skill(self) -> None:
        """Write SKILL.md, unless it exists: the user may have edited it since."""
        file = self.path / _SKILL
        if not file.exists():
            atomic_write(file, skill_file.render_skill(instructions_of(self.study.lessons)))
        self.save(skill=file)

    def test_runs(self) -> dict[str, RunFolder]:
        """Return the runs to compare, each under the study's field for its result."""
        runs = {"without_skill": self._open_run("without-skill", [])}
        if instructions_of(self.study.lessons):
            runs["with_skill"] = self._open_run("with-skill", self.study.lessons)
        return runs

    def _open_run(self, name: str, lessons: list[Lesson]) -> RunFolder:
        instructions = instructions_of(lessons)
        skill = ""
        if instructions:
            skill = skill_file.body_of(skill_file.render_skill(instructions))
        return open_run(self.path / name, self.study.model, Strategy(skill=skill))


def new_study(
    dataset: Dataset, ids: list[str], test_share: float, test_repos: list[str], settings: Settings
) -> Study:
    """Return a study of these tasks, or of all if none is named, before any work is done."""
    chosen = dataset.chosen(ids)
    repos = {row["instance_id"]: row["repo"] for row in dataset.facts()}
    return Study(
        model=settings.needed_model(),
        options={"ids": sorted(ids), "test_share": test_share, "test_repos": test_repos},
        split=split_tasks({task: repos[task] for task in chosen}, test_share, test_repos),
        fixes={task.instance_id: text_digest(task.patch) for task in dataset.tasks(chosen)},
        round_size=settings.workers,
    )


def open_study(path: Path, wanted: Study) -> StudyFolder:
    """Start a study in a folder, or go on with the same one there. Anything else is refused."""
    if (path / _STUDY).exists():
        study = _read_same_study(path, wanted)
    elif (path / _SKILL).exists():
        raise UsageError(f"{path} holds a skill of no study. Name another --out.")
    else:
        study = wanted
    folder = StudyFolder(path, study)
    folder.save(problem=None, finished=False)
    return folder


def _read_same_study(path: Path, wanted: Study) -> Study:
    file = path / _STUDY
    try:
        stored = Study.model_validate_json(file.read_bytes())
    except ValueError:
        raise UsageError(f"{file} is no study of distill's. Name another --out.") from None
    if stored.model != wanted.model or stored.options != wanted.options:
        remedy = "Name another --out; or to go on, give the same ones again."
        raise UsageError(f"{path} holds a study with another model or other flags. {remedy}")
    shared = {*stored.split.train, *stored.split.test} & wanted.fixes.keys()
    fixes = wanted.fixes | stored.fixes  # Version 0.1.0 stored none.
    if not shared or any(fixes[task] != wanted.fixes[task] for task in shared):
        raise UsageError(f"{path} holds a study of other tasks. Name another --out.")
    return stored.but(fixes=stored.fixes or wanted.fixes)
