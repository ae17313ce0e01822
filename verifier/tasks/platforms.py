"""Running a task on another platform than the one on which it was proved."""

from collections.abc import Callable
from pathlib import Path

from bugquarry.errors import InputError
from bugquarry.progress import AttemptLog
from bugquarry.records import Outcome, Task
from envbuilder.docker.client import DockerClient
from envbuilder.docker.recipe import USUAL_PLATFORM
from verifier.tasks.images import TaskImage, ensure_image
from verifier.tasks.recheck import check_one_round


def may_be_of_another_platform(platform: str | None, here: str) -> bool:
    """Return whether a task of this platform could fail here for the platform alone."""
    return (platform or USUAL_PLATFORM) != here


def platform_mismatch(platform: str | None, here: str) -> str:
    """Return the words that say why a task may be foreign."""
    origin = f"is for {platform}" if platform else "names no platform"
    return f"the task {origin}, and this engine runs {here}"


def why_it_fails_in(docker: DockerClient, task: Task, image: TaskImage) -> str | None:
    """Run a task once on each side of its fix, and return what is wrong, if anything is."""
    result = check_one_round(docker, task, image.name, AttemptLog(task.instance_id))
    if result.outcome == Outcome.VERIFIED:
        return None
    if image.name == task.image:
        return result.reason
    return f"{platform_mismatch(image.task_platform, docker.platform)}, where {result.reason}"


def ready_to_run(docker: DockerClient, task: Task, clone: Callable[[], Path]) -> Task:
    """Return the task with an image in which this engine can solve and grade it.

    On another platform its fix may fail, or its bug may not exist, and a grade would mean nothing.
    So there it must first fail without its fix, and pass with it.
    """
    image = ensure_image(docker, task, clone)
    if may_be_of_another_platform(image.task_platform, docker.platform):
        result = check_one_round(docker, task, image.name, AttemptLog(task.instance_id))
        if result.outcome != Outcome.VERIFIED:
            mismatch = platform_mismatch(image.task_platform, docker.platform)
            raise InputError(
                f"{mismatch}, where {result.reason}. "
                "Use an engine of the platform on which it was mined."
            )
    return task.but(image=image.name, image_name=image.name)
