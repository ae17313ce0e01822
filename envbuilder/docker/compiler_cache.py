"""Volumes in which a compiler keeps its work from one test container to the next.

No image ever holds such a cache, as it has seen fixes. A driver uses it if it finds `FOLDER`.
"""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count

from docker.types import Mount
from filelock import Timeout

from bugquarry.errors import TransientError
from envbuilder.docker import sandbox
from envbuilder.docker.client import DockerClient
from envbuilder.docker.gc import discard_volume

FOLDER = "/var/cache/bugquarry-compiler"
_ORIGINAL = "/var/cache/bugquarry-original"


@contextmanager
def lease(docker: DockerClient, repo: str) -> Iterator[str]:
    """Give the name of one of a repository's caches, which no other work uses meanwhile."""
    with ExitStack() as stack:
        for number in count():
            name = f"{docker.volume_name(repo)}-compiler-{number}"
            with suppress(Timeout):
                stack.enter_context(docker.lock(name).acquire(blocking=False))
                break
        docker.create_volume(name)
        yield name


@contextmanager
def temporary(docker: DockerClient) -> Iterator[str]:
    """Give the name of an empty cache, and remove it afterwards."""
    name = docker.volume_name(uuid.uuid4().hex)
    docker.create_volume(name)
    try:
        yield name
    finally:
        discard_volume(docker, name)


@contextmanager
def sandbox_with(docker: DockerClient, cache: str, image: str) -> Iterator[sandbox.Sandbox]:
    """Start an offline sandbox whose compiler reads and writes the cache."""
    with sandbox.offline(docker, image, [Mount(FOLDER, cache)]) as box:
        yield box


@contextmanager
def sandbox_with_copy(docker: DockerClient, cache: str, image: str) -> Iterator[sandbox.Sandbox]:
    """Start an offline sandbox with its own copy of the cache. It cannot change the original."""
    mounts = [Mount(FOLDER, None), Mount(_ORIGINAL, cache, read_only=True)]
    with sandbox.offline(docker, image, mounts) as box:
        done = box.execute(["/bin/cp", "-a", f"{_ORIGINAL}/.", FOLDER], docker.settings.run_timeout)
        if done.status != 0:
            raise TransientError(f"The compiler's cache cannot be copied: {done.output[-300:]}")
        yield box
