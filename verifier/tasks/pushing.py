"""Publishing the images of tasks in a registry."""

from pathlib import Path

from bugquarry.errors import InputError, UsageError
from bugquarry.progress import AttemptLog
from bugquarry.records import Published, Task
from bugquarry.settings import Settings
from envbuilder.docker import registry
from verifier.context import WorkerContext
from verifier.tasks.images import ensure_image, local_name
from verifier.tasks.platforms import platform_mismatch
from warehouse import spool
from warehouse.dataset import dataset_for


def tasks_to_push(ids: list[str] | None, settings: Settings) -> list[Task]:
    """Return the tasks named, or else all whose images the registry has not had."""
    if not settings.registry:
        raise UsageError("No registry is set. Add --registry, as in registry.example/team/tasks.")
    dataset = dataset_for(None, settings)
    if ids:
        return list(dataset.tasks(ids))
    return [task for task in dataset.tasks() if task.image.rpartition(":")[0] != settings.registry]


def push_image(task: Task, context: WorkerContext) -> str:
    """Push a task's own image, and return its published name.

    An image that was built for another platform than the task's is never pushed.
    """
    docker = context.docker
    platform = task.platform
    if platform in (None, docker.platform):
        platform = ensure_image(docker, task, context.clone).task_platform
    if platform not in (None, docker.platform):
        remedy = f"Push it from a {platform} engine."
        raise InputError(f"{platform_mismatch(platform, docker.platform)}. {remedy}")
    address = docker.settings.registry or ""
    name = registry.published_name(address, local_name(task), docker.platform)
    AttemptLog(task.instance_id).begin("pushing its image")
    registry.push(docker, task.image, name)
    return name


def record_push(home: Path, task: Task, name: str) -> None:
    """Store the published name of a task's image, which the next release will carry."""
    spool.put(home, published=[Published(local_image=local_name(task), image=name)])
