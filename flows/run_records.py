"""The home's record of runs: entering a new one without harm to the others, and reading them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from bugquarry.progress import reporter
from bugquarry.records import Grade, Prediction, Submission
from evaluation.run_names import Placement, StoredRun, place_run
from evaluation.runs import task_digest, text_digest
from evaluation.samples import Results
from verifier.tasks.reading import current_tasks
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
    earlier: dict[tuple[str, str], dict[str, Submission | Grade]] = defaultdict(dict)
    for each in grades.submitted_patches(dataset.home, list(patches), path):
        earlier[each.model, each.run][each.instance_id] = each
    stored = [StoredRun(model, run, earlier[model, run]) for model, run in sorted(earlier)]
    known = set(dataset.ids())
    return {
        model: place_run(model, path, given, stored=stored, known=known, renaming=renaming)
        for model, given in patches.items()
    }


def submissions_of(
    given: Mapping[str, Prediction], chosen: Collection[str], runs: Mapping[str, Placement]
) -> list[Submission]:
    """Return what each model of a file handed in for each of the chosen tasks."""
    digests = {(each.model, task): text_digest(each.patch) for task, each in given.items()}
    return [
        Submission(
            model=model,
            run=runs[model].name,
            instance_id=task,
            patch_digest=digests.get((model, task)),
        )
        for model in sorted({each.model for each in given.values()})
        for task in chosen
    ]


def enter_run(
    home: Path, runs: Mapping[str, Placement], submissions: list[Submission], known: list[Grade]
) -> None:
    """Store a run's submissions and its `known` verdicts. Those that no longer hold are removed."""
    for model in sorted({each.model for each in submissions}):
        name, earlier = runs[model]
        if earlier:
            reporter.get().say(
                f"These are the very patches of {earlier.model} from {earlier.name}, "
                "and take its place."
            )
            _rename(home, earlier, model, name)
    spool.put(
        home,
        replaced_grades=[each.key for each in submissions],
        grades=[grade for grade in known if grade.status != "error"],
        submissions=submissions,
    )


def _rename(home: Path, earlier: StoredRun, model: str, name: str) -> None:
    found, submissions = grades.of_run(home, earlier.model, earlier.name)
    spool.put(
        home,
        replaced_grades=[grade.key for grade in found] + [each.key for each in submissions],
        grades=[grade.but(model=model, run=name) for grade in found],
        submissions=[each.but(model=model, run=name) for each in submissions],
    )


def standing_results(dataset: Dataset, ids: list[str]) -> Results:
    """Return the home's results on these tasks, but for those from before a task changed."""
    found, submissions = grades.on_tasks(dataset.home, ids)
    tasks = current_tasks(dataset, sorted({grade.instance_id for grade in found}))
    current = {task.instance_id: task_digest(task) for task in tasks}
    lapsed = {grade.key for grade in found if grade.task_digest != current.get(grade.instance_id)}
    return Results(
        [grade for grade in found if grade.key not in lapsed],
        [each for each in submissions if each.key not in lapsed],
    )
