"""Making a released task's image again."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

from bugquarry.errors import InputError
from bugquarry.git import Tree, resolve_commit
from bugquarry.progress import Journal
from bugquarry.records import Candidate, Task
from envbuilder import recipe, registry
from envbuilder.engine import Engine
from envbuilder.images import ImageBuilder


def ensure_image(
    engine: Engine, task: Task, clone: Callable[[], Path]
) -> Literal["present", "pulled", "built"]:
    """How the image that the row names came to be here."""
    if engine.take_image(task.image):
        return "present"
    local = local_name(task)
    if not registry.is_name_of(task.image, local):
        raise InputError(f"its Dockerfile gives {local}, not {task.image}: the row was edited")
    if not (present := engine.take_image(local)):
        if task.image != local and _pulled(engine, task):
            return "pulled"
        restore_image(engine, task, task.dockerfile, clone)
    registry.add_name(engine, local, task.image)
    return "present" if present else "built"


def _pulled(engine: Engine, task: Task) -> bool:
    Journal(task.instance_id).begin("pulling its image")
    return registry.pull(engine, task.image)


def local_name(task: Task) -> str:
    return recipe.parse(task.dockerfile).tag(task.instance_id)


def restore_image(
    engine: Engine, fix: Candidate | Task, dockerfile: str, clone: Callable[[], Path]
) -> str:
    """Build whichever layers are missing, and return the image's tag."""
    parsed, name = recipe.parse(dockerfile), fix.instance_id
    if engine.take_image(tag := parsed.tag(name)):
        return tag
    check_commit(base := Tree(clone(), fix.base_commit))
    return ImageBuilder(engine, fix.repo, base, Journal(name)).build(parsed, name)


def check_commit(tree: Tree) -> None:
    if not resolve_commit(tree.clone, tree.commit):
        mend = "Fetch it, or use --clone-url."
        raise InputError(f"{tree.clone} lacks the commit {tree.commit}. {mend}")
