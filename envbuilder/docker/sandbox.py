"""The only place where a repository's code runs: a capped container with nothing of the host's."""

import io
import os
import shutil
import tarfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import requests
from docker.errors import APIError, DockerException
from docker.types import Mount

from bugquarry.errors import FULL_DISK, DockerError, TransientError, is_about_space
from bugquarry.text import resource
from envbuilder.docker import mirrors
from envbuilder.docker.base import base_recipe
from envbuilder.docker.client import DockerClient
from envbuilder.docker.network import programs

SCRATCH = "/run/bugquarry"
"""A volume for what we hand in. Being a volume, it never enters an image."""

CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID"]
MAX_OUTPUT_BYTES = 32 << 20
MAX_FILE_BYTES = 20 << 30
MIN_FREE_BYTES = 500 << 20
_PODMANS_OWN_VARIABLES = ["TERM", "container"]
"""Tests would see these on one engine only, and a commit would keep them."""
_REMOVAL_SECONDS = 120
_SETUP_SECONDS = 120
_TIME_LIMIT = "the time limit"
_CACHE = "/var/cache/bugquarry"
_APT_CONFIG = f'Acquire::https::CaInfo "{SCRATCH}/ca.pem";\n'.encode()


class Exit(NamedTuple):
    status: int | None
    """`None` where a cap ended the container."""
    output: str

    @property
    def timed_out(self) -> bool:
        return self.status is None and _TIME_LIMIT in self.output.rpartition("\n")[2]


class Sandbox:
    def __init__(self, docker: DockerClient, container: str, image: str) -> None:
        self.docker = docker
        self.image = image
        self.container = container
        self.variables: dict[str, str] = {}
        self.network_owner = container
        """The container whose network this one uses: itself, or its relay."""
        self._networks_left: list[str] = []

    def put(self, files: Mapping[str, bytes | Path]) -> None:
        """Copy files into `SCRATCH`."""
        with TemporaryFile() as archive:
            with tarfile.open(fileobj=archive, mode="w") as tar:
                for name, content in files.items():
                    add_file(tar, name, content)
            archive.seek(0)
            self.docker.api.put_archive(self.container, SCRATCH, archive)

    def get(self, name: str, target: Path) -> None:
        """Copy a plain file out of `SCRATCH`."""
        chunks, _ = self.docker.api.get_archive(self.container, f"{SCRATCH}/{name}")
        with TemporaryFile() as archive, target.open("wb") as copy:
            archive.writelines(chunks)
            archive.seek(0)
            with tarfile.open(fileobj=archive) as tar:
                if (entry := tar.next()) and entry.isfile() and (source := tar.extractfile(entry)):
                    shutil.copyfileobj(source, copy)

    def run(self, script: str, timeout: float, variables: Mapping[str, str] | None = None) -> Exit:
        """Run a bash script that stops at its first failing command."""
        self.put({"step.sh": script.encode(errors="surrogateescape")})
        # Podman does not pass a container's own ulimits on to the commands that are run in it.
        command = [
            "bash",
            "-c",
            f"ulimit -f {MAX_FILE_BYTES >> 10}; exec bash -e {SCRATCH}/step.sh",
        ]
        done = self._execute(command, timeout, self.variables | dict(variables or {}))
        if done.status and (cap := self._broken_cap()):
            self.remove()
            return Exit(None, f"{done.output}\nerror: stopped at {cap}")
        if done.status is not None and is_about_space(done.output) and self._disk_is_full():
            raise DockerError(FULL_DISK)
        return done

    def _disk_is_full(self) -> bool:
        """A script may say so of /dev/full, or for no reason."""
        free = self.run("echo $(( $(stat -fc '%a * %S' /) ))", 60).output.strip()
        return not free.isdigit() or int(free) < MIN_FREE_BYTES

    def _broken_cap(self) -> str | None:
        """Raises where Docker ended the container, as that failure is not the script's."""
        found = self._execute(["sh", "-c", resource("envbuilder.docker", "caps.sh")], 60, {})
        if found.status and self._stops():
            raise TransientError("The container was stopped while it ran.")
        settings = self.docker.settings
        if found.output.strip() == "memory":
            return f"the memory limit of {settings.memory_mb} MB"
        if found.status != 0 or found.output.strip() == "processes":
            return f"the limit of {settings.max_processes} processes"
        return None

    def _stops(self) -> bool:
        """For a moment, Docker still lists a killed container as running."""
        deadline = time.monotonic() + 5
        while (running := self.is_running()) and time.monotonic() < deadline:
            time.sleep(0.2)
        return not running

    def _execute(self, command: list[str], timeout: float, variables: dict[str, str]) -> Exit:
        api = self.docker.api
        # Variables given here, unlike the container's own, stay out of a committed image.
        run = api.exec_create(self.container, command, environment=variables)
        broken_caps: list[str] = []

        def stop(cap: str) -> None:
            broken_caps.append(cap)
            self.remove()

        watchdog = threading.Timer(timeout, stop, [f"{_TIME_LIMIT} of {timeout:.0f} s"])
        watchdog.daemon = True
        watchdog.start()
        output = bytearray()
        try:
            for chunk in api.exec_start(run["Id"], stream=True):
                if len(output) <= MAX_OUTPUT_BYTES:
                    output += chunk
                elif not broken_caps:
                    message = f"the output limit of {MAX_OUTPUT_BYTES >> 20} MB"
                    broken_caps.append(message)
                    threading.Thread(target=self.remove).start()  # It waits for us to read on.
        finally:
            watchdog.cancel()
        text = output.decode(errors="replace")
        if broken_caps:
            return Exit(None, f"{text}\nerror: stopped at {broken_caps[0]}")
        if (ended := api.exec_inspect(run["Id"]))["Running"]:
            raise TransientError("The connection to Docker broke off.")
        return Exit(ended["ExitCode"], text)

    def set_online(self, online: bool) -> None:
        """Join or leave the network. An installer on the host's network cannot leave it."""
        if self.docker.settings.install_network == "host":
            return
        api = self.docker.api
        if online:
            while self._networks_left:
                api.connect_container_to_network(self.network_owner, self._networks_left.pop())
            return
        # Each engine has its own name for the network that we asked for as "bridge".
        joined = api.inspect_container(self.network_owner)["NetworkSettings"].get("Networks")
        for network in joined or {}:
            api.disconnect_container_from_network(self.network_owner, network)
            self._networks_left.append(network)

    def is_running(self) -> bool:
        return bool(self.docker.api.containers(filters={"id": self.container}, quiet=True))

    def cache_megabytes(self) -> int:
        size = self.run(f"du -sm {_CACHE} 2>/dev/null", 300).output.split()
        return int(size[0]) if size and size[0].isdigit() else 0

    def remove(self) -> None:
        """Returns when the container is gone: until then, its image and cache cannot be removed."""
        with suppress(DockerException, requests.RequestException):
            try:
                self.docker.api.remove_container(self.container, v=True, force=True)
            except APIError as error:
                if error.status_code == HTTPStatus.CONFLICT:  # Docker has begun to remove it.
                    self.docker.api.wait(self.container, _REMOVAL_SECONDS, condition="removed")


def add_file(tar: tarfile.TarFile, name: str, content: bytes | Path) -> None:
    source: IO[bytes] = io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")
    with source:
        entry = tarfile.TarInfo(name)
        entry.size = source.seek(0, os.SEEK_END)
        source.seek(0)
        tar.addfile(entry, source)


@contextmanager
def offline(docker: DockerClient, image: str) -> Iterator[Sandbox]:
    """A sandbox for running tests: no network at all."""
    with _started(docker, image, "none", []) as sandbox:
        yield sandbox


@contextmanager
def installer(
    docker: DockerClient,
    image: str,
    *,
    cache: str | None = None,
    volumes: Sequence[str] = (),
    trusted: bool = False,
) -> Iterator[Sandbox]:
    """A sandbox that can reach package mirrors. Only a `trusted` one is given their secrets.

    `cache` names a volume for downloads. Install scripts can write to it, so no two
    repositories share one. `volumes` are folders to keep off the container's own layer.
    """
    settings = docker.settings
    mounts = [Mount(folder, None) for folder in volumes]
    if cache:
        docker.usage.use(cache)
        docker.api.create_volume(cache, labels=docker.labels)  # Podman ignores a mount's labels.
        mounts.append(Mount(_CACHE, cache))
    with ExitStack() as stack:
        if mirrors.needs_relay(settings) and not trusted:
            relay, port = stack.enter_context(_relay(docker))
            # A rootless engine cannot join the host's network by way of another container.
            on_host = settings.install_network == "host"
            network = "host" if on_host else f"container:{relay.container}"
            sandbox = stack.enter_context(_started(docker, image, network, mounts))
            sandbox.network_owner = relay.container
            sandbox.variables = mirrors.relayed_variables(settings, port)
        else:
            sandbox = stack.enter_context(_started(docker, image, settings.install_network, mounts))
            sandbox.variables = mirrors.direct_variables(settings)
        downloads = _CACHE if cache else SCRATCH
        sandbox.variables |= {"BUGQUARRY_CACHE": downloads, "UV_CACHE_DIR": f"{downloads}/uv"}
        _trust_certificates(sandbox)
        if settings.debian_mirror:
            sandbox.variables["APT_CONFIG"] = f"{SCRATCH}/apt.conf"
            sources = {"APT_SOURCES": f"{SCRATCH}/sources.list"}
            sandbox.run(resource("envbuilder.docker.network", "apt.sh"), _SETUP_SECONDS, sources)
        yield sandbox


def _trust_certificates(sandbox: Sandbox) -> None:
    if bundle := mirrors.ca_bundle(sandbox.docker.settings):
        sandbox.put({"ca.pem": bundle, "apt.conf": _APT_CONFIG})
        sandbox.variables |= dict.fromkeys(mirrors.CA_VARIABLES, f"{SCRATCH}/ca.pem")
        sandbox.variables["APT_CONFIG"] = f"{SCRATCH}/apt.conf"


@contextmanager
def _relay(docker: DockerClient) -> Iterator[tuple[Sandbox, int]]:
    """Start the container that holds the mirrors' secrets, and give it and its port.

    It runs on the base layer, which no repository's code has touched. An installer shares only
    its network, and has no right to capture packets.
    """
    settings = docker.settings
    variables = mirrors.relay_variables(settings)
    with _started(docker, base_recipe(docker).tag(), settings.install_network, []) as relay:
        _trust_certificates(relay)
        relay.put(programs.files("relay"))
        done = relay.run(programs.command("relay", SCRATCH), _SETUP_SECONDS, variables)
        if done.status != 0:
            raise TransientError(f"The relay to the mirrors did not start: {done.output[-300:]}")
        yield relay, int(done.output)


def _refuse_foreign(docker: DockerClient, image: str) -> None:
    """Raise for an image of another platform, of which the engine itself would only warn."""
    platform = docker.platform_of(image)
    if platform != docker.platform:
        raise DockerError(
            f"The image {image} is for {platform}, and this engine runs {docker.platform}. "
            "Remove it with `docker rmi`, so that it is built again."
        )


@contextmanager
def _started(
    docker: DockerClient, image: str, network: str, mounts: list[Mount]
) -> Iterator[Sandbox]:
    """The container lives as long as our connection to its input, so not even kill -9 leaks it."""
    docker.require_caps()
    _refuse_foreign(docker, image)
    api, settings = docker.api, docker.settings
    host = api.create_host_config(
        auto_remove=True,
        init=True,
        network_mode=network,
        mounts=[Mount(SCRATCH, None), *mounts],
        mem_limit=f"{settings.memory_mb}m",
        memswap_limit=f"{settings.memory_mb}m",
        pids_limit=settings.max_processes,
        cap_drop=["ALL"],
        cap_add=CAPABILITIES,
        security_opt=["no-new-privileges"],
    )
    config = api.create_container_config(
        image,
        entrypoint=[""],
        command=["cat"],
        user="root",
        stdin_open=True,
        labels=docker.labels,
        host_config=host,
    )
    if docker.is_podman:
        config["UnsetEnv"] = _PODMANS_OWN_VARIABLES
    with ExitStack() as stack:
        with docker.lock(f"starting {docker.owner}"):
            created = api.create_container_from_config(config)
            sandbox = Sandbox(docker, created["Id"], image)
            stack.callback(sandbox.remove)
            leash: Any = api.attach_socket(sandbox.container, params={"stdin": 1, "stream": 1})
            stack.callback(leash._response.close)
            api.start(sandbox.container)
        yield sandbox
