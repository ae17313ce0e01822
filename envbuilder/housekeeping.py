"""Freeing disk. Only what carries this home's label is ever removed."""

from collections.abc import Iterable
from contextlib import suppress

from docker.errors import APIError

from envbuilder.engine import OWNER_LABEL, Engine
from envbuilder.recipe import parse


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


def remove_unstarted(engine: Engine) -> None:
    """A run that is killed between creating a container and starting it leaves that behind."""
    ours = {"label": f"{OWNER_LABEL}={engine.owner}", "status": "created"}
    for container in engine.api.containers(all=True, filters=ours):
        with suppress(APIError):
            engine.api.remove_container(container["Id"], v=True)


def images_behind(image: str, dockerfile: str) -> set[str]:
    """A task's image, and the shared ones under it."""
    return {image, *(stage.tag() for stage in parse(dockerfile).stages()[:-1])}


def collect_garbage(engine: Engine, keep: set[str]) -> tuple[list[str], list[str]]:
    """Remove the download caches, and every image not in `keep`. Returns both lists."""
    remove_unstarted(engine)
    ours = {"label": f"{OWNER_LABEL}={engine.owner}"}
    images = sorted(engine.api.images(filters=ours), key=lambda image: -image["Created"])
    tags = [tag for image in images for tag in image["RepoTags"] or []]
    # An image that a user built on one of ours inherits the label, but not the name.
    removed = discard(engine, (t for t in tags if t.startswith("bugquarry/") and t not in keep))
    caches = []
    for volume in engine.api.volumes(filters=ours)["Volumes"] or []:
        with suppress(APIError):
            engine.api.remove_volume(volume["Name"])
            caches.append(volume["Name"])
    return removed, caches
