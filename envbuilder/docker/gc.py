"""Removing images and caches: only those that this home built or pulled, and no other home uses."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from docker.errors import APIError

from bugquarry.records import Task
from envbuilder.docker.client import OWNER_LABEL, DockerClient
from envbuilder.docker.containers import remove_unstarted
from envbuilder.docker.recipe import parse
from envbuilder.docker.registry import PULLED
from envbuilder.docker.resident import close_parked
from envbuilder.docker.sharing import OtherHomes

_OUR_NAME = re.compile(r"bugquarry/.*|.*:.*-[0-9a-f]{16}")


def is_ours(docker: DockerClient, name: str, labels: dict[str, str]) -> bool:
    """Return whether this home built or pulled an image."""
    # An image that a user built on one of ours inherits the label, but not the name.
    if labels.get(OWNER_LABEL) in docker.owners() and _OUR_NAME.fullmatch(name):
        return True
    return docker.usage.note(name) == PULLED


def other_homes(docker: DockerClient) -> OtherHomes:
    """Announce this home, and return the others that use its engine."""
    docker.announce()
    return OtherHomes(docker.api, docker.settings.home)


def discard(
    docker: DockerClient, tags: Iterable[str], others: OtherHomes | None = None
) -> list[str]:
    """Give up these images, and return those that were removed.

    An image is removed if it is ours, and neither a container nor another home uses it.
    """
    removed = []
    for tag in map(docker.short_name, tags):
        with suppress(APIError):
            others = others or other_homes(docker)
            if is_ours(docker, tag, docker.labels_of(tag)) and not others.any_uses(tag):
                close_parked(tag)
                docker.api.remove_image(tag)
                removed.append(tag)
            docker.usage.forget(tag)
    return removed


def discard_volume(docker: DockerClient, name: str) -> bool:
    """Remove a volume, and return whether that worked: it may be missing, or in use."""
    with suppress(APIError):
        docker.api.remove_volume(name)
        docker.usage.forget(name)
        return True
    return False


def download_caches(docker: DockerClient, others: OtherHomes) -> list[str]:
    """Return the names of the home's download caches.

    A home that was moved keeps its caches. One that was copied leaves them to the original.
    """
    volumes = docker.api.volumes(filters={"label": OWNER_LABEL})["Volumes"] or []
    former_owners = docker.owners() - {docker.owner}
    names = []
    for volume in volumes:
        owner = volume["Labels"][OWNER_LABEL]
        is_inherited = owner in former_owners and not others.any_uses(volume["Name"])
        if owner == docker.owner or is_inherited:
            names.append(volume["Name"])
    return names


def images_behind(task: Task, platform: str) -> set[str]:
    """Return the names of a task's image and of those under it, as mined and for `platform`."""
    stored = parse(task.dockerfile)
    names = {task.image}
    for recipe in (stored, stored.but(platform=platform)):
        names.add(recipe.tag(task.instance_id))
        names.update(each.tag() for each in recipe.prefixes()[:-1])
    return names


def collect_garbage(docker: DockerClient, keep: set[str]) -> tuple[list[str], list[str]]:
    """Remove the download caches, and every image not in `keep`. Returns both lists.

    An image that a running command holds stays.
    """
    remove_unstarted(docker)
    others = other_homes(docker)
    removed = []
    keep = set(map(docker.short_name, keep))
    for image in reversed(docker.images()):
        for tag in set(image.names) - keep:
            concerns_us = docker.usage.has_used(tag) or is_ours(docker, tag, image.labels)
            remove = partial(_discard_one, docker, tag, others)
            if concerns_us and docker.usage.remove(tag, remove):
                removed.append(tag)
    removed_caches = []
    for name in download_caches(docker, others):
        if discard_volume(docker, name):
            removed_caches.append(name)
    return removed, removed_caches


def _discard_one(docker: DockerClient, tag: str, others: OtherHomes) -> bool:
    return bool(discard(docker, [tag], others))
