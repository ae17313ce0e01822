"""The flows that make a release's images again, and that publish them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

from bugquarry.progress import reporter
from bugquarry.records import Record, Task
from bugquarry.secrets import explain
from bugquarry.settings import Settings, load_settings
from flows.runtime import task_runner
from flows.runtime.decorator import flow
from flows.runtime.executor import Executor
from flows.runtime.limits import BUILDS
from flows.runtime.task_runs import Status, TaskOptions
from verifier.context import WorkerContext
from verifier.tasks.images import ensure_image
from verifier.tasks.platforms import why_it_fails_in
from verifier.tasks.publishing import as_released
from verifier.tasks.pushing import push_image, record_push, tasks_to_push
from warehouse.dataset import dataset_for


class Restored(Record):
    """What became of one task's image."""

    instance_id: str
    state: Literal["present", "pulled", "built", "verified", "pushed", "failed"] = "failed"
    image: str | None = None
    problem: str | None = None


@flow(name="build-images")
def build_images(
    release: Path | str,
    ids: list[str] | None = None,
    *,
    verify: bool = False,
    settings: Settings | None = None,
) -> list[Restored]:
    """Pull or build a release's images. With `verify`, run each task on both sides of its fix."""
    settings = settings or load_settings()
    tasks = list(dataset_for(release, settings).tasks(ids or None))
    return _for_each(tasks, ids, partial(_build, verify=verify), settings)


@flow(name="push-images")
def push_images(
    ids: list[str] | None = None, *, settings: Settings | None = None
) -> list[Restored]:
    """Push the images named, or else all that are missing, to `settings.registry`.

    The next release names those that arrived there.
    """
    return push_missing(ids, settings or load_settings())


def push_missing(ids: list[str] | None, settings: Settings) -> list[Restored]:
    """Do the work of `push_images` inside a flow that is already running."""
    tasks = tasks_to_push(ids, settings)
    return _for_each(tasks, ids, partial(_push, home=settings.home), settings)


def _for_each(
    tasks: list[Task],
    named: list[str] | None,
    work: Callable[[Task, Executor], Restored],
    settings: Settings,
) -> list[Restored]:
    """Do the work for each task. An id that was named and is no task's gets a failed result."""
    unknown = sorted(set(named or []) - {task.instance_id for task in tasks})
    results = [Restored(instance_id=name, problem="there is no such task") for name in unknown]
    options = TaskOptions("image", limit=BUILDS)
    for task, result in task_runner.for_each(tasks, work, _status, options, settings):
        if isinstance(result, BaseException):
            restored = Restored(instance_id=task.instance_id, problem=explain(result))
        else:
            restored = result
        reporter.get().finished(task.instance_id, restored.state, restored.problem or "")
        results.append(restored)
    return results


def _status(restored: Restored) -> Status:
    if restored.state == "failed":
        return Status("failed", restored.state, restored.problem or "", restored.state)
    return Status("passed", restored.state, outcome=restored.state)


def _build(task: Task, executor: Executor, verify: bool) -> Restored:
    return executor.run(task, partial(_build_on_worker, task, verify))


def _build_on_worker(task: Task, verify: bool, context: WorkerContext) -> Restored:
    image = ensure_image(context.docker, task, context.clone)
    restored = Restored(instance_id=task.instance_id, image=image.name, state=image.state)
    if not verify:
        return restored
    problem = why_it_fails_in(context.docker, as_released(task), image)
    return restored.but(state="failed" if problem else "verified", problem=problem)


def _push(task: Task, executor: Executor, home: Path) -> Restored:
    name = executor.run(task, partial(push_image, task))
    record_push(home, task, name)
    return Restored(instance_id=task.instance_id, image=name, state="pushed")
