"""Making a released task's image again, for the platform of the engine at hand."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from bugquarry.errors import InputError
from bugquarry.git import Tree, resolve_commit
from bugquarry.progress import AttemptLog, reporter
from bugquarry.records import Candidate, Task
from envbuilder.docker import recipe, registry
from envbuilder.docker.client import DockerClient
from envbuilder.docker.images import ImageBuilder, take_native
from miners.clones.opening import open_dependency


class TaskImage(NamedTuple):
    """An image in which this engine can run a task."""

    name: str
    """The row's own `image`, unless the task is of another platform."""
    state: Literal["present", "pulled", "built"]
    task_platform: str | None
    """The row's `platform`, or else that of its own image if that is foreign."""


def ensure_image(docker: DockerClient, task: Task, clone: Callable[[], Path]) -> TaskImage:
    """Find, pull or build a task's image. One for another platform's task gets its own tag."""
    if task.platform not in (None, docker.platform):
        return _image_for_this_platform(docker, task, clone)
    try:
        state = fetch_image(docker, task)
    except registry.NotPulled as error:
        reporter.get().say(f"{task.image} cannot be pulled ({error}), so it is built.")
        state = None
    if state:
        image_platform = docker.platform_of(task.image)
        if image_platform == docker.platform:
            return TaskImage(task.image, state, task.platform)
        if task.platform is None:
            return _image_for_this_platform(docker, task.but(platform=image_platform), clone)
    built = restore_image(docker, task, task.dockerfile, clone)
    registry.add_name(docker, built, task.image)
    return TaskImage(task.image, "built", task.platform)


def fetch_image(docker: DockerClient, task: Task) -> Literal["present", "pulled"] | None:
    """Put the row's own image under its name, and return how it came, or None if it has none.

    That image may be of any platform. Raises `NotPulled` where a published one cannot be had.
    """
    if docker.take_image(task.image):
        return "present"
    local = local_name(task)
    if not registry.is_name_of(task.image, local):
        raise InputError(f"its Dockerfile gives {local}, not {task.image}: the row was edited")
    if task.image == local:
        return None
    if take_native(docker, local):
        registry.add_name(docker, local, task.image)
        return "present"
    pull_image(docker, task)
    return "pulled"


def pull_image(docker: DockerClient, task: Task) -> None:
    """Pull a task's published image, as one that this home may evict, or raise `NotPulled`."""
    AttemptLog(task.instance_id).begin("pulling its image")
    registry.pull(docker, task.image)
    docker.use_image(task.image, registry.PULLED)


def _image_for_this_platform(
    docker: DockerClient, task: Task, clone: Callable[[], Path]
) -> TaskImage:
    """Find or build an image of another platform's task, under a tag of its own."""
    tag = recipe_for(docker, task, task.dockerfile).tag(task.instance_id)
    if take_native(docker, tag):
        return TaskImage(tag, "present", task.platform)
    return TaskImage(restore_image(docker, task, task.dockerfile, clone), "built", task.platform)


def local_name(task: Task) -> str:
    """Return the tag that a task's image has on the machine that builds it."""
    return recipe.parse(task.dockerfile).tag(task.instance_id)


def is_published(task: Task) -> bool:
    """Return whether a task names an image in a registry, in place of its local tag."""
    return task.image != local_name(task)


def with_local_name(task: Task) -> Task:
    """Return the task with its local tag as the name of its image."""
    local = local_name(task)
    return task.but(image=local, image_name=local)


def recipe_for(docker: DockerClient, fix: Candidate | Task, dockerfile: str) -> recipe.Recipe:
    """Return the stored recipe, or the same for this engine if it is another platform's."""
    stored = recipe.parse(dockerfile)
    platforms = {stored.platform}
    if isinstance(fix, Task):
        platforms.add(fix.platform)
    if platforms <= {None, docker.platform}:
        return stored
    return stored.but(platform=docker.platform)


def restore_image(
    docker: DockerClient, fix: Candidate | Task, dockerfile: str, clone: Callable[[], Path]
) -> str:
    """Build whichever layers this engine lacks, and return the image's tag."""
    wanted = recipe_for(docker, fix, dockerfile)
    name = fix.instance_id
    if take_native(docker, wanted.tag(name)):
        return wanted.tag(name)
    base = Tree(clone(), fix.base_commit)
    check_commit(base)
    others = partial(open_dependency, docker.settings)
    return ImageBuilder(docker, fix.repo, base, AttemptLog(name), others).build(wanted, name)


def check_commit(tree: Tree) -> None:
    """Raise `InputError` unless the clone has the commit."""
    if not resolve_commit(tree.clone, tree.commit):
        remedy = "Fetch it, or use --clone-url."
        raise InputError(f"{tree.clone} lacks the commit {tree.commit}. {remedy}")
