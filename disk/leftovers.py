"""Removing what building has left, and no task needs: caches, and layers with nothing on them."""

import re
import time
from contextlib import suppress

from bugquarry.errors import DockerError, TransientError
from bugquarry.last_used import Evictable
from bugquarry.settings import Settings
from envbuilder.docker.client import DockerClient
from envbuilder.docker.disk_usage import disk_usage
from envbuilder.docker.recipe import DEPENDENCIES_LAYER

_CACHE_OR_SHARED_LAYER = re.compile(rf"bugquarry-[\w-]+|bugquarry/({DEPENDENCIES_LAYER}|system):.*")


def remove_leftovers(settings: Settings) -> None:
    """Remove this machine's leftovers now, except those that a running command holds."""
    with suppress(DockerError, TransientError):  # A coordinator needs no Docker.
        docker = DockerClient(settings)
        with docker.translating_errors():
            without_leftovers(disk_usage(docker), idle_seconds=0)


def without_leftovers(items: list[Evictable], idle_seconds: float) -> list[Evictable]:
    """Remove the leftovers that have been idle for so long, and return the items that remain.

    A layer refuses to be removed while an image is built on it.
    """
    kept = []
    for item in items:
        is_idle = time.time() - item.used_at >= idle_seconds
        if not (is_idle and _CACHE_OR_SHARED_LAYER.fullmatch(item.name) and item.remove()):
            kept.append(item)
    return kept
