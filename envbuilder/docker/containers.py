"""Starting a capped container that cannot outlive this process, and removing it."""

import contextvars
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http import HTTPStatus
from typing import Any, NamedTuple

import requests
from docker.errors import APIError, DockerException
from docker.types import LogConfig, Mount

from bugquarry.cpu_time import charge_cpu
from bugquarry.errors import DockerError
from bugquarry.last_used import holding
from envbuilder.docker.client import DockerClient
from envbuilder.docker.cpu_usage import cpu_seconds

CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID"]
_PODMAN_VARIABLES = ["TERM", "container"]
"""Podman sets these. Tests would see them on that engine only, and a commit would keep them."""
_REMOVAL_SECONDS = 120
_UNSTARTED = "unstarted containers"
"""What a home holds while it has a container that is not running yet."""


class Program(NamedTuple):
    """The only process of a container whose image is read-only. It talks on its own streams."""

    command: list[str]
    variables: list[str]
    """Each as `NAME=value`."""


class Container:
    """A container of ours. Its CPU time is charged to the work that made this object."""

    def __init__(self, docker: DockerClient, container_id: str, image: str) -> None:
        self.docker = docker
        self.id = container_id
        self.image = image
        self.stream: Any = None
        """Our connection to its first process."""
        self._owner_context = contextvars.copy_context()
        self._charging = threading.Lock()
        self._charged_seconds = 0.0
        self._is_ending = False

    def send(self, data: bytes) -> None:
        """Write to the input of the first process."""
        getattr(self.stream, "_sock", self.stream).sendall(data)

    def is_running(self) -> bool:
        return bool(self.docker.api.containers(filters={"id": self.id}, quiet=True))

    def remove(self) -> None:
        """Charge the container's CPU time, and remove it. Any thread may call this, at any time.

        It returns when the container is gone: until then, its image and cache cannot be removed.
        """
        api = self.docker.api
        self.charge_cpu(last=True)
        with suppress(DockerException, requests.RequestException):
            try:
                api.remove_container(self.id, v=True, force=True)
            except APIError as error:
                if error.status_code == HTTPStatus.CONFLICT:  # Docker has begun to remove it.
                    api.wait(self.id, _REMOVAL_SECONDS, condition="removed")

    def charge_cpu(self, *, last: bool = False) -> float:
        """Charge the CPU time since the last charge, and return it. An ended container has none."""
        with self._charging:
            if self._is_ending:
                return 0
            self._is_ending = last
            seconds = max(0, cpu_seconds(self.docker, self.id) - self._charged_seconds)
            self._charged_seconds += seconds
            if seconds:
                self._owner_context.run(charge_cpu, seconds)
        return seconds

    def charge_to_this_work(self) -> None:
        """From now on, charge the work that is calling."""
        self._owner_context = contextvars.copy_context()


@contextmanager
def start_container(
    docker: DockerClient,
    image: str,
    network: str,
    mounts: list[Mount],
    program: Program | None = None,
) -> Iterator[Container]:
    """Start a container, which is idle unless it has a program, and remove it afterwards.

    It lives only as long as our connection to its input, so not even kill -9 leaves it behind.
    """
    docker.require_caps()
    _require_native(docker, image)
    api = docker.api
    config = _container_config(docker, image, network, mounts, program)
    streams = {"stdin": 1, "stream": 1}
    if program:
        streams |= {"stdout": 1, "stderr": 1}
    with ExitStack() as stack:
        with holding():
            docker.usage.use(_UNSTARTED)
            created = api.create_container_from_config(config)
            container = Container(docker, created["Id"], image)
            stack.callback(container.remove)
            container.stream = api.attach_socket(container.id, params=streams)
            stack.callback(container.stream._response.close)
            # Callbacks run last to first, and closing the input ends the container.
            stack.callback(container.charge_cpu, last=True)
            api.start(container.id)
        yield container


@contextmanager
def unstarted_container(docker: DockerClient, image: str) -> Iterator[str]:
    """Give the id of a container that never runs, from which to copy an image's files."""
    with holding():
        docker.usage.use(_UNSTARTED)
        created = docker.api.create_container(
            image, ["true"], labels=docker.labels, network_disabled=True
        )
        try:
            yield created["Id"]
        finally:
            docker.api.remove_container(created["Id"], v=True)


def remove_unstarted(docker: DockerClient) -> None:
    """Remove the containers of runs that were killed between creating and starting them.

    It does nothing while another run of the home is at that point.
    """

    def remove() -> bool:
        for container in docker.api.containers(
            all=True, filters=docker.ours | {"status": "created"}
        ):
            with suppress(APIError):
                docker.api.remove_container(container["Id"], v=True)
        return True

    docker.usage.remove(_UNSTARTED, remove)


def _require_native(docker: DockerClient, image: str) -> None:
    """Raise for an image of another platform, of which the engine itself would only warn."""
    platform = docker.platform_of(image)
    if platform != docker.platform:
        raise DockerError(
            f"The image {image} is for {platform}, and this engine runs {docker.platform}. "
            "Remove it with `docker rmi`, so that it is built again."
        )


def _container_config(
    docker: DockerClient, image: str, network: str, mounts: list[Mount], program: Program | None
) -> dict[str, Any]:
    settings = docker.settings
    host_config = docker.api.create_host_config(
        auto_remove=True,
        init=not program,
        read_only=bool(program),
        network_mode=network,
        mounts=mounts,
        mem_limit=f"{settings.memory_mb}m",
        memswap_limit=f"{settings.memory_mb}m",
        pids_limit=settings.max_processes,
        cap_drop=["ALL"],
        cap_add=CAPABILITIES,
        security_opt=["no-new-privileges"],
    )
    if program:
        host_config["LogConfig"] = LogConfig(type=LogConfig.types.NONE)
        # Without this, a port that one run has used stays taken for a minute.
        host_config["Sysctls"] = {"net.ipv4.tcp_max_tw_buckets": "0"}
    config: dict[str, Any] = docker.api.create_container_config(
        image,
        entrypoint=[""],
        command=program.command if program else ["cat"],
        environment=program.variables if program else None,
        user="root",
        stdin_open=True,
        labels=docker.labels,
        host_config=host_config,
    )
    if docker.is_podman:
        config["UnsetEnv"] = _PODMAN_VARIABLES
    return config
