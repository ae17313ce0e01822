"""The runs in the home's warehouse: adding one without harm to the others, and reading them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from bugquarry.progress import reporter
from bugquarry.records import Grade, Prediction, Submission
from evaluation.run_names import Placement, StoredRun, place_run
from evaluation.samples import Results
from warehouse import grades, spool
from warehouse.dataset import Dataset


def place_runs(
    dataset: Dataset, file: Path, predictions: Sequence[Prediction], *, renaming: bool
) -> dict[str, Placement]:
    """Return the run that a whole file's predictions belong to, for each model in it."""
    path = str(file.resolve())
    patches: dict[str, dict[str, str]] = defaultdict(dict)
    for prediction in predictions:
        patches[prediction.model][prediction.instance_id] = prediction.patch
    stored = _stored_runs(dataset.home, list(patches), path)
    known = set(dataset.ids())
    return {
        model: place_run(model, path, by_task, stored=stored, known=known, renaming=renaming)
        for model, by_task in patches.items()
    }


def store_run(
    home: Path, runs: Mapping[str, Placement], submissions: list[Submission], known: list[Grade]
) -> None:
    """Store a run's submissions and its `known` verdicts. Those that no longer hold are removed."""
    for model in sorted({submission.model for submission in submissions}):
        earlier = runs[model].moved_from
        if earlier:
            reporter.get().say(
                f"These are the very patches of {earlier.model} from {earlier.name}, "
                "and take its place."
            )
            _rename(home, earlier, model, runs[model].name)
    spool.put(
        home,
        replaced_grades=[submission.key for submission in submissions],
        grades=[grade for grade in known if grade.status != "error"],
        submissions=submissions,
    )


def current_results(dataset: Dataset, ids: list[str]) -> Results:
    """Return the home's results on these tasks, except those from before a task changed."""
    stored, submissions = grades.on_tasks(dataset.home, ids)
    digests = dataset.digests({grade.instance_id for grade in stored})
    stale = {grade.key for grade in stored if grade.task_digest != digests.get(grade.instance_id)}
    return Results(
        [grade for grade in stored if grade.key not in stale],
        [submission for submission in submissions if submission.key not in stale],
    )


def _stored_runs(home: Path, models: list[str], path: str) -> list[StoredRun]:
    """Return the runs of these models, and those of any file at this path."""
    patches: dict[tuple[str, str], dict[str, Submission | Grade]] = defaultdict(dict)
    for record in grades.submitted_patches(home, models, path):
        patches[record.model, record.run][record.instance_id] = record
    return [StoredRun(model, run, patches[model, run]) for model, run in sorted(patches)]


def _rename(home: Path, earlier: StoredRun, model: str, name: str) -> None:
    stored, submissions = grades.of_run(home, earlier.model, earlier.name)
    spool.put(
        home,
        replaced_grades=[grade.key for grade in stored] + [each.key for each in submissions],
        grades=[grade.but(model=model, run=name) for grade in stored],
        submissions=[submission.but(model=model, run=name) for submission in submissions],
    )
