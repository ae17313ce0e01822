"""The flows that make a release's images again, and that publish them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

from bugquarry.errors import InputError, UsageError
from bugquarry.progress import AttemptLog, reporter
from bugquarry.records import Outcome, Published, Record, Task
from bugquarry.secrets import explain
from bugquarry.settings import Settings, load_settings
from envbuilder.docker import registry
from flows.runtime import task_runner
from flows.runtime.decorator import flow
from flows.runtime.executor import Executor
from flows.runtime.limits import BUILDS
from flows.runtime.task_runs import Status, TaskOptions
from verifier.context import WorkerContext
from verifier.tasks.images import ensure_image, local_name
from verifier.tasks.platforms import mismatch
from verifier.tasks.publishing import as_released
from verifier.tasks.recheck import one_round
from warehouse import spool
from warehouse.dataset import dataset_for


class Restored(Record):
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
    settings = settings or load_settings()
    tasks = list(dataset_for(release, settings).tasks(ids or None))
    return _for_each(
        tasks,
        ids,
        lambda row, executor: executor.run(row, partial(_restore, row, verify)),
        settings,
    )


@flow(name="push-images")
def push_images(
    ids: list[str] | None = None, *, settings: Settings | None = None
) -> list[Restored]:
    """To `settings.registry`. The next release names what arrived there."""
    return push_missing(ids, settings or load_settings())


def push_missing(ids: list[str] | None, settings: Settings) -> list[Restored]:
    """Those named, or else all that the registry has not had."""
    if not settings.registry:
        raise UsageError("No registry is set. Add --registry, as in registry.example/team/tasks.")
    tasks = dataset_for(None, settings).tasks(ids or None)
    due = [row for row in tasks if ids or row.image.rpartition(":")[0] != settings.registry]
    return _for_each(due, ids, partial(_publish, home=settings.home), settings)


def _for_each(
    tasks: list[Task],
    named: list[str] | None,
    step: Callable[[Task, Executor], Restored],
    settings: Settings,
) -> list[Restored]:
    unknown = sorted(set(named or []) - {row.instance_id for row in tasks})
    results = [Restored(instance_id=name, problem="there is no such task") for name in unknown]
    for row, ending in task_runner.for_each(
        tasks, step, _status, TaskOptions("image", limit=BUILDS), settings
    ):
        if isinstance(ending, BaseException):
            ending = Restored(instance_id=row.instance_id, problem=explain(ending))
        reporter.get().finished(row.instance_id, ending.state, ending.problem or "")
        results.append(ending)
    return results


def _status(restored: Restored) -> Status:
    if restored.state == "failed":
        return Status("failed", restored.state, restored.problem or "", restored.state)
    return Status("passed", restored.state, outcome=restored.state)


def _restore(row: Task, verify: bool, context: WorkerContext) -> Restored:
    image = ensure_image(context.docker, row, context.clone)
    restored = Restored(instance_id=row.instance_id, image=image.name, state=image.state)
    if not verify:
        return restored
    found = one_round(context.docker, as_released(row), image.name, AttemptLog(row.instance_id))
    if found.outcome == Outcome.VERIFIED:
        return restored.but(state="verified")
    problem = found.reason
    if image.name != row.image:
        problem = f"{mismatch(image.task_platform, context.docker.platform)}, where {problem}"
    return restored.but(state="failed", problem=problem)


def _publish(row: Task, executor: Executor, home: Path) -> Restored:
    name = executor.run(row, partial(_push, row))
    spool.put(home, published=[Published(local_image=local_name(row), image=name)])
    return Restored(instance_id=row.instance_id, image=name, state="pushed")


def _push(row: Task, context: WorkerContext) -> str:
    """Push the row's own image, and return its published name. A port of it is never pushed."""
    docker = context.docker
    platform = row.platform
    if platform in (None, docker.platform):
        platform = ensure_image(docker, row, context.clone).task_platform
    if platform not in (None, docker.platform):
        raise InputError(
            f"{mismatch(platform, docker.platform)}. Push it from a {platform} engine."
        )
    name = registry.published_name(docker.settings.registry or "", local_name(row), docker.platform)
    AttemptLog(row.instance_id).begin("pushing its image")
    registry.push(docker, row.image, name)
    return name
