"""Freeing disk. Only what carries this home's label is ever removed."""

import re
from collections.abc import Iterable
from contextlib import suppress

from docker.errors import APIError

from bugquarry.records import Task
from envbuilder.engine import OWNER_LABEL, Engine
from envbuilder.recipe import parse

_OUR_NAME = re.compile(r"bugquarry/.*|.*:.*-[0-9a-f]{16}")


def discard(engine: Engine, tags: Iterable[str]) -> list[str]:
    """Remove those of these images that are ours and that no container uses."""
    removed = []
    for tag in tags:
        with suppress(APIError):
            labels = engine.api.inspect_image(tag)["Config"]["Labels"] or {}
            if labels.get(OWNER_LABEL) == engine.owner:
                engine.api.remove_image(tag)
                removed.append(tag)
    return removed


def discard_volume(engine: Engine, name: str) -> bool:
    """False where it is not there, or in use."""
    with suppress(APIError):
        engine.api.remove_volume(name)
        return True
    return False


def remove_unstarted(engine: Engine) -> None:
    """A run that is killed between creating a container and starting it leaves that behind."""
    ours = {"label": f"{OWNER_LABEL}={engine.owner}", "status": "created"}
    for container in engine.api.containers(all=True, filters=ours):
        with suppress(APIError):
            engine.api.remove_container(container["Id"], v=True)


def images_behind(task: Task) -> set[str]:
    """A task's image, under each of its names, and the shared ones under it."""
    recipe = parse(task.dockerfile)
    return {task.image, recipe.tag(task.instance_id), *(s.tag() for s in recipe.stages()[:-1])}


def collect_garbage(engine: Engine, keep: set[str]) -> tuple[list[str], list[str]]:
    """Remove the download caches, and every image not in `keep`. Returns both lists."""
    remove_unstarted(engine)
    ours = {"label": f"{OWNER_LABEL}={engine.owner}"}
    images = sorted(engine.api.images(filters=ours), key=lambda image: -image["Created"])
    tags = [tag for image in images for tag in image["RepoTags"] or []]
    # An image that a user built on one of ours inherits the label, but not the name.
    removed = discard(engine, (t for t in tags if _OUR_NAME.fullmatch(t) and t not in keep))
    volumes = (volume["Name"] for volume in engine.api.volumes(filters=ours)["Volumes"] or [])
    return removed, [name for name in volumes if discard_volume(engine, name)]
