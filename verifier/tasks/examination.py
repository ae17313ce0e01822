"""The part of a recheck that needs Docker: proving a released task again, in new images."""

from typing import NamedTuple

from bugquarry.errors import TransientError
from bugquarry.progress import AttemptLog
from bugquarry.records import LogEntry, Outcome, Task
from envbuilder.docker import registry
from envbuilder.docker.client import DockerClient
from envbuilder.docker.images import take_native
from verifier.context import WorkerContext
from verifier.tasks.images import fetch_image, is_published, pull_image
from verifier.tasks.platforms import may_be_of_another_platform, platform_mismatch
from verifier.tasks.recheck import HOLDS, CheckResult, check_in_image, check_rebuilt


class Examination(NamedTuple):
    """What a recheck found, before anything is stored."""

    rebuilt: CheckResult
    """What became of the task in an image that was built anew from its recipe."""
    published: CheckResult | None = None
    """The same for its published image, which is tried only if the rebuilt one fails."""
    logs: tuple[LogEntry, ...] = ()


def has_left_its_registry(task: Task, context: WorkerContext) -> bool:
    """Return whether the registry says that a task's published image is gone."""
    return registry.is_gone(context.docker, task.image)


def examine(task: Task, context: WorkerContext) -> Examination:
    """Prove a task again. A failure of ours is raised, so that it withdraws nothing."""
    docker = context.docker
    attempt_log = AttemptLog(task.instance_id)
    platform = task.platform or _foreign_platform_of_image(docker, task)
    rebuilt = check_rebuilt(docker, task.but(platform=platform), context.clone(), attempt_log)
    if rebuilt.outcome == Outcome.VERIFIED and platform is None:
        # A task of version 0.1.0 names no platform, until a recheck proves it on one.
        proved = rebuilt.task or task
        rebuilt = rebuilt._replace(task=proved.but(platform=docker.platform))
    elif may_be_of_another_platform(platform, docker.platform):
        return Examination(_on_another_platform(rebuilt, platform, docker.platform))
    published = None
    if rebuilt.blames_the_task and is_published(task):
        published = _check_published(docker, task, attempt_log)
    return Examination(rebuilt, published, tuple(attempt_log.entries))


def _foreign_platform_of_image(docker: DockerClient, task: Task) -> str | None:
    """Return the platform of the task's own image, if it has one that is not this engine's."""
    try:
        fetched = fetch_image(docker, task)
    except registry.NotPulled as error:
        problem = f"it names no platform, and {task.image} cannot be pulled to tell ({error})"
        raise TransientError(problem) from None
    if fetched and docker.platform_of(task.image) != docker.platform:
        return docker.platform_of(task.image)
    return None


def _on_another_platform(result: CheckResult, platform: str | None, here: str) -> CheckResult:
    """Return what a result counts for on another platform, where it may change nothing."""
    if result == HOLDS:
        return CheckResult(Outcome.VERIFIED, f"it holds on {here} too")
    reason = f"{platform_mismatch(platform, here)}, so this does not count: {result.reason}"
    return CheckResult(Outcome.ERROR, reason)


def _check_published(docker: DockerClient, task: Task, attempt_log: AttemptLog) -> CheckResult:
    try:
        if not take_native(docker, task.image):
            pull_image(docker, task)
    except registry.NotPulled as error:
        problem = f"its recipe fails, and {task.image} cannot be pulled to compare ({error})"
        raise TransientError(problem) from None
    if docker.platform_of(task.image) != docker.platform:
        raise TransientError(f"its recipe fails, and {task.image} is of another platform")
    result = check_in_image(docker, task, task.image, attempt_log)
    if result.outcome == Outcome.ERROR:
        raise TransientError(result.reason)
    return result
