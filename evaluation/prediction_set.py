"""What one `grade` command is to grade: a file's predictions for the chosen tasks, or the fixes."""

from pathlib import Path
from typing import NamedTuple

from bugquarry.errors import UsageError
from bugquarry.progress import reporter
from bugquarry.records import Prediction, Submission
from evaluation.metrics import GOLD
from evaluation.predictions import read_predictions
from evaluation.run_names import Placement
from evaluation.run_store import place_runs
from evaluation.runs import text_digest
from warehouse.dataset import Dataset

_MAX_PRINTED_PROBLEMS = 20


class PredictionSet(NamedTuple):
    """The predictions to grade, and the run that each model's are stored under."""

    chosen: list[str]
    """The tasks that rates are over. Some may have no prediction."""
    by_task: dict[str, Prediction]
    runs: dict[str, Placement]
    """By model."""
    problems: list[str]
    """A message for each faulty row of the file."""

    def models(self) -> list[str]:
        """Return the models that have a prediction for a chosen task, in order."""
        return sorted({prediction.model for prediction in self.by_task.values()})

    def submissions(self) -> list[Submission]:
        """Return what each model handed in for each chosen task, which may be nothing."""
        digests = {
            (prediction.model, task): text_digest(prediction.patch)
            for task, prediction in self.by_task.items()
        }
        return [
            Submission(
                model=model,
                run=self.runs[model].name,
                instance_id=task,
                patch_digest=digests.get((model, task)),
            )
            for model in self.models()
            for task in self.chosen
        ]


def load_predictions(
    file: Path | None, name: str | None, dataset: Dataset, chosen: list[str]
) -> PredictionSet:
    """Return a file's predictions for these tasks, or with no file their real fixes.

    `name` replaces the names of the file's models.
    """
    if file is None and name:
        raise UsageError(f"The real fixes are always graded as {GOLD}. Leave out --name.")
    if file is None:
        return _real_fixes(dataset, chosen)

    predictions, problems = read_predictions(file, dataset.all_ids())
    _print_problems(problems)
    if name:
        predictions = [prediction.but(model=name) for prediction in predictions]
    wanted = set(chosen)
    by_task = {each.instance_id: each for each in predictions if each.instance_id in wanted}
    if not by_task:
        raise UsageError(f"{file} has no prediction for the tasks that --id or --where has chosen.")
    runs = place_runs(dataset, file, predictions, renaming=bool(name))
    return PredictionSet(chosen, by_task, runs, problems)


def _real_fixes(dataset: Dataset, chosen: list[str]) -> PredictionSet:
    by_task = {
        task.instance_id: Prediction(instance_id=task.instance_id, model=GOLD, patch=task.patch)
        for task in dataset.tasks(chosen)
    }
    return PredictionSet(chosen, by_task, {GOLD: Placement(GOLD)}, [])


def _print_problems(problems: list[str]) -> None:
    for problem in problems[:_MAX_PRINTED_PROBLEMS]:
        reporter.get().say(problem)
    more = len(problems) - _MAX_PRINTED_PROBLEMS
    if more > 0:
        reporter.get().say(f"The report has {more:,} more such problems.")
