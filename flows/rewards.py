"""Grading many patches for one task, as a reward for training. It needs no Prefect server."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from bugquarry.last_used import holding
from bugquarry.records import Grade, Prediction
from bugquarry.settings import Settings, load_settings
from envbuilder.docker.client import DockerClient
from evaluation.grading import grade_patches
from evaluation.runs import ungraded
from miners.clones.finding import clone_for
from verifier.tasks.platforms import ready_to_run
from verifier.tasks.reading import current_tasks
from warehouse.dataset import dataset_for

_NAME = "reward"


@holding()
def reward(
    instance_id: str,
    patches: Sequence[str | None],
    *,
    release: Path | str | None = None,
    warm: bool = False,
    settings: Settings | None = None,
) -> list[Grade]:
    """Return a grade for each patch, in order. Nothing is stored, and equal patches run once.

    `warm` allows a warm container, whose verdict may differ from that of `grade`.
    Raises `TransientError` where the machine is at fault, so that no patch is blamed for that.
    """
    settings = settings or load_settings()
    dataset = dataset_for(release, settings)
    (task,) = current_tasks(dataset, dataset.chosen([instance_id]))
    grades = {}
    for patch in patches:
        prediction = Prediction(instance_id=task.instance_id, model=_NAME, patch=patch or "")
        grades[patch] = ungraded(prediction, task, _NAME, settings)
    to_test = {patch: grade for patch, grade in grades.items() if grade.status == "error"}
    if to_test:
        docker = DockerClient(settings)
        with docker.translating_errors():
            task = ready_to_run(docker, task, partial(clone_for, task, settings))
        tested = grade_patches(list(to_test.values()), task, docker, warm=warm)
        grades.update(zip(to_test, tested, strict=True))
    return [grades[patch] for patch in patches]
