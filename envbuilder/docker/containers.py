"""Starting a capped container that cannot outlive this process, and removing it."""

import contextvars
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http import HTTPStatus
from typing import Any

import requests
from docker.errors import APIError, DockerException
from docker.types import Mount

from bugquarry.cpu_time import charge_cpu
from bugquarry.errors import DockerError
from envbuilder.docker.client import DockerClient
from envbuilder.docker.cpu_usage import cpu_seconds

CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID"]
_PODMAN_VARIABLES = ["TERM", "container"]
"""Podman sets these. Tests would see them on that engine only, and a commit would keep them."""
_REMOVAL_SECONDS = 120


class Container:
    """A container of ours. Its CPU time is charged to the work that made this object."""

    def __init__(self, docker: DockerClient, container_id: str, image: str) -> None:
        self.docker = docker
        self.id = container_id
        self.image = image
        self._owner_context = contextvars.copy_context()
        self._charging = threading.Lock()
        self._charged = False

    def is_running(self) -> bool:
        return bool(self.docker.api.containers(filters={"id": self.id}, quiet=True))

    def remove(self) -> None:
        """Charge the container's CPU time, and remove it. Any thread may call this, at any time.

        It returns when the container is gone: until then, its image and cache cannot be removed.
        """
        api = self.docker.api
        self.charge_cpu_once()
        with suppress(DockerException, requests.RequestException):
            try:
                api.remove_container(self.id, v=True, force=True)
            except APIError as error:
                if error.status_code == HTTPStatus.CONFLICT:  # Docker has begun to remove it.
                    api.wait(self.id, _REMOVAL_SECONDS, condition="removed")

    def charge_cpu_once(self) -> None:
        """Charge the CPU time so far, unless that has been done. An ended container has none."""
        with self._charging:
            if not self._charged:
                self._charged = True
                self._owner_context.run(charge_cpu, cpu_seconds(self.docker, self.id))


@contextmanager
def start_container(
    docker: DockerClient, image: str, network: str, mounts: list[Mount]
) -> Iterator[Container]:
    """Start an idle container, and remove it when the block ends.

    It lives only as long as our connection to its input, so not even kill -9 leaves it behind.
    """
    docker.require_caps()
    _require_native(docker, image)
    api = docker.api
    config = _container_config(docker, image, network, mounts)
    with ExitStack() as stack:
        with docker.lock(f"starting {docker.owner}"):
            created = api.create_container_from_config(config)
            container = Container(docker, created["Id"], image)
            stack.callback(container.remove)
            stdin: Any = api.attach_socket(container.id, params={"stdin": 1, "stream": 1})
            stack.callback(stdin._response.close)
            # Callbacks run last to first, and closing the input ends the container.
            stack.callback(container.charge_cpu_once)
            api.start(container.id)
        yield container


def _require_native(docker: DockerClient, image: str) -> None:
    """Raise for an image of another platform, of which the engine itself would only warn."""
    platform = docker.platform_of(image)
    if platform != docker.platform:
        raise DockerError(
            f"The image {image} is for {platform}, and this engine runs {docker.platform}. "
            "Remove it with `docker rmi`, so that it is built again."
        )


def _container_config(
    docker: DockerClient, image: str, network: str, mounts: list[Mount]
) -> dict[str, Any]:
    settings = docker.settings
    host_config = docker.api.create_host_config(
        auto_remove=True,
        init=True,
        network_mode=network,
        mounts=mounts,
        mem_limit=f"{settings.memory_mb}m",
        memswap_limit=f"{settings.memory_mb}m",
        pids_limit=settings.max_processes,
        cap_drop=["ALL"],
        cap_add=CAPABILITIES,
        security_opt=["no-new-privileges"],
    )
    config: dict[str, Any] = docker.api.create_container_config(
        image,
        entrypoint=[""],
        command=["cat"],
        user="root",
        stdin_open=True,
        labels=docker.labels,
        host_config=host_config,
    )
    if docker.is_podman:
        config["UnsetEnv"] = _PODMAN_VARIABLES
    return config
