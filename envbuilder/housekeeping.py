"""Freeing disk. Only what this home built or pulled is ever removed."""

import re
from collections.abc import Iterable
from contextlib import suppress

from docker.errors import APIError

from bugquarry.records import Task
from envbuilder.engine import OWNER_LABEL, Engine
from envbuilder.recipe import parse
from envbuilder.registry import PULLED

_OUR_NAME = re.compile(r"bugquarry/.*|.*:.*-[0-9a-f]{16}")


def is_ours(engine: Engine, name: str, labels: dict[str, str] | None) -> bool:
    """An image that a user built on one of ours inherits the label, but not the name."""
    built = (labels or {}).get(OWNER_LABEL) == engine.owner and _OUR_NAME.fullmatch(name)
    return bool(built) or engine.usage.note(name) == PULLED


def discard(engine: Engine, tags: Iterable[str]) -> list[str]:
    """Remove those of these images that are ours and that no container uses."""
    removed = []
    for tag in tags:
        with suppress(APIError):
            if is_ours(engine, tag, engine.api.inspect_image(tag)["Config"]["Labels"]):
                engine.api.remove_image(tag)
                engine.usage.forget(tag)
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
    with engine.lock(f"starting {engine.owner}"):
        for each in engine.api.containers(all=True, filters=engine.ours | {"status": "created"}):
            with suppress(APIError):
                engine.api.remove_container(each["Id"], v=True)


def images_behind(task: Task) -> set[str]:
    """A task's image, under each of its names, and the shared ones under it."""
    recipe = parse(task.dockerfile)
    return {task.image, recipe.tag(task.instance_id), *(s.tag() for s in recipe.stages()[:-1])}


def collect_garbage(engine: Engine, keep: set[str]) -> tuple[list[str], list[str]]:
    """Remove the download caches, and every image not in `keep`. Returns both lists."""
    remove_unstarted(engine)
    images = sorted(engine.api.images(), key=lambda image: -image["Created"])
    tags = [tag for image in images for tag in image["RepoTags"] or [] if tag not in keep]
    removed = discard(engine, tags)
    volumes = engine.api.volumes(filters=engine.ours)["Volumes"] or []
    return removed, [each["Name"] for each in volumes if discard_volume(engine, each["Name"])]
