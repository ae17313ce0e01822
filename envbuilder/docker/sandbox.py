"""The only place where a repository's code runs: a capped container with nothing of the host's.

`offline` gives a sandbox for tests, and `installer` one that can reach the package mirrors.
"""

import io
import os
import shutil
import tarfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from docker.types import Mount
from tenacity import Retrying, retry_if_result, stop_after_delay, wait_fixed

from bugquarry.errors import FULL_DISK, DockerError, TransientError, is_about_space
from bugquarry.text import resource
from envbuilder.docker.base import base_recipe
from envbuilder.docker.client import DockerClient
from envbuilder.docker.containers import Container, start_container
from envbuilder.docker.network import mirrors, programs

SCRATCH = "/run/bugquarry"
"""The folder for the files that we hand in. It is a volume, so it never enters an image."""

MAX_OUTPUT_BYTES = 32 << 20
MAX_FILE_BYTES = 20 << 30
MIN_FREE_BYTES = 500 << 20
_SETUP_SECONDS = 120
_TIME_LIMIT = "the time limit"
_CACHE = "/var/cache/bugquarry"
_APT_CONFIG = f'Acquire::https::CaInfo "{SCRATCH}/ca.pem";\n'.encode()


class Exit(NamedTuple):
    """How a script ended, and what it printed."""

    status: int | None
    """`None` where a cap ended the container. The output's last line then names the cap."""
    output: str

    @property
    def timed_out(self) -> bool:
        last_line = self.output.rpartition("\n")[2]
        return self.status is None and _TIME_LIMIT in last_line


def _stopped_at(cap: str, output: str) -> Exit:
    return Exit(None, f"{output}\nerror: stopped at {cap}")


class Sandbox:
    """Runs scripts in a container, and copies files in and out of it."""

    def __init__(self, container: Container) -> None:
        self._container = container
        self.docker = container.docker
        self.image = container.image
        self.container = container.id
        self.variables: dict[str, str] = {}
        """Environment variables for every script."""
        self.network_owner = container.id
        """The container whose network this one uses: itself, or its relay."""
        self._disconnected_networks: list[str] = []

    def put(self, files: Mapping[str, bytes | Path]) -> None:
        """Copy files into `SCRATCH`."""
        with TemporaryFile() as archive:
            with tarfile.open(fileobj=archive, mode="w") as tar:
                for name, content in files.items():
                    add_file(tar, name, content)
            archive.seek(0)
            self.docker.api.put_archive(self.container, SCRATCH, archive)

    def get(self, name: str, target: Path) -> None:
        """Copy a plain file out of `SCRATCH`. Anything else, such as a link, arrives empty."""
        chunks, _ = self.docker.api.get_archive(self.container, f"{SCRATCH}/{name}")
        with TemporaryFile() as archive, target.open("wb") as copy:
            archive.writelines(chunks)
            archive.seek(0)
            with tarfile.open(fileobj=archive) as tar:
                entry = tar.next()
                if entry is None or not entry.isfile():
                    return
                source = tar.extractfile(entry)
                if source:
                    shutil.copyfileobj(source, copy)

    def run(
        self,
        script: str,
        timeout: float,
        variables: Mapping[str, str] | None = None,
        files: Mapping[str, bytes | Path] | None = None,
    ) -> Exit:
        """Put `files` into `SCRATCH`, and run a bash script that stops at its first failure.

        A script that reaches a cap ends the container. Raises where Docker or the disk is at fault.
        """
        self.put({**(files or {}), "step.sh": script.encode(errors="surrogateescape")})
        # Podman does not pass a container's own ulimits on to the commands that are run in it.
        command = f"ulimit -f {MAX_FILE_BYTES >> 10}; exec bash -e {SCRATCH}/step.sh"
        all_variables = self.variables | dict(variables or {})
        return self.execute(["bash", "-c", command], timeout, all_variables)

    def execute(
        self, command: list[str], timeout: float, variables: Mapping[str, str] | None = None
    ) -> Exit:
        """Do the same as `run` for a command of ours, which saves copying a script."""
        done = self._execute(command, timeout, dict(variables or {}))
        if done.status is None:
            return done
        if done.status != 0:
            cap = self._cgroup_cap_reached()
            if cap:
                self.remove()
                return _stopped_at(cap, done.output)
        if is_about_space(done.output) and self._disk_is_full():
            raise DockerError(FULL_DISK)
        return done

    def set_online(self, online: bool) -> None:
        """Join or leave the network. An installer on the host's network cannot leave it."""
        if self.docker.settings.install_network == "host":
            return
        api = self.docker.api
        if online:
            while self._disconnected_networks:
                network = self._disconnected_networks.pop()
                api.connect_container_to_network(self.network_owner, network)
            return
        # Each engine has its own name for the network that we asked for as "bridge".
        joined = api.inspect_container(self.network_owner)["NetworkSettings"].get("Networks")
        for network in joined or {}:
            api.disconnect_container_from_network(self.network_owner, network)
            self._disconnected_networks.append(network)

    def cache_megabytes(self) -> int:
        """Return the size of an installer's download cache, or 0 if it has none."""
        words = self.execute(["sh", "-c", f"du -sm {_CACHE} 2>/dev/null"], 300).output.split()
        if words and words[0].isdigit():
            return int(words[0])
        return 0

    def is_running(self) -> bool:
        return self._container.is_running()

    def remove(self) -> None:
        """Remove the container now, and return when it is gone."""
        self._container.remove()

    def _execute(self, command: list[str], timeout: float, variables: dict[str, str]) -> Exit:
        """Run a command under the caps on time and output, which we enforce ourselves."""
        api = self.docker.api
        # Variables given here, unlike the container's own, stay out of a committed image.
        exec_id = api.exec_create(self.container, command, environment=variables)["Id"]
        caps_reached: list[str] = []

        def stop_at_time_limit() -> None:
            caps_reached.append(f"{_TIME_LIMIT} of {timeout:.0f} s")
            self.remove()

        watchdog = threading.Timer(timeout, stop_at_time_limit)
        watchdog.daemon = True
        watchdog.start()
        output = bytearray()
        try:
            for chunk in api.exec_start(exec_id, stream=True):
                if len(output) <= MAX_OUTPUT_BYTES:
                    output += chunk
                elif not caps_reached:
                    caps_reached.append(f"the output limit of {MAX_OUTPUT_BYTES >> 20} MB")
                    # Docker removes the container only once we have read the rest of its output.
                    threading.Thread(target=self.remove).start()
        finally:
            watchdog.cancel()
        text = output.decode(errors="replace")
        if caps_reached:
            return _stopped_at(caps_reached[0], text)
        ended = api.exec_inspect(exec_id)
        if ended["Running"]:
            raise TransientError("The connection to Docker broke off.")
        return Exit(ended["ExitCode"], text)

    def _cgroup_cap_reached(self) -> str | None:
        """Return the cap on memory or processes that the container has reached, if any.

        Raises where Docker ended the container, as that failure is not the script's.
        """
        found = self._execute(["sh", "-c", resource("envbuilder.docker", "caps.sh")], 60, {})
        if found.status and self._has_stopped():
            raise TransientError("The container was stopped while it ran.")
        settings = self.docker.settings
        if found.output.strip() == "memory":
            return f"the memory limit of {settings.memory_mb} MB"
        if found.status != 0 or found.output.strip() == "processes":
            return f"the limit of {settings.max_processes} processes"
        return None

    def _has_stopped(self) -> bool:
        """Return whether the container has ended. Docker lists a killed one for a moment longer."""
        polling = Retrying(
            retry=retry_if_result(lambda running: running),
            wait=wait_fixed(0.2),
            stop=stop_after_delay(5),
            retry_error_callback=lambda _: True,
        )
        return not polling(self.is_running)

    def _disk_is_full(self) -> bool:
        """Measure the disk. A script may report a full one of /dev/full, or for no reason."""
        free = self.run("echo $(( $(stat -fc '%a * %S' /) ))", 60).output.strip()
        return not free.isdigit() or int(free) < MIN_FREE_BYTES


def add_file(tar: tarfile.TarFile, name: str, content: bytes | Path) -> None:
    """Add bytes, or a file of the host, to an archive as a plain file that root owns."""
    source: IO[bytes] = io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")
    with source:
        entry = tarfile.TarInfo(name)
        entry.size = source.seek(0, os.SEEK_END)
        source.seek(0)
        tar.addfile(entry, source)


@contextmanager
def offline(docker: DockerClient, image: str, mounts: Sequence[Mount] = ()) -> Iterator[Sandbox]:
    """Start a sandbox for running tests, which has no network at all."""
    # A volume is faster than the container's own layer, and tests write most of their files here.
    with _start(docker, image, "none", [Mount("/tmp", None), *mounts]) as sandbox:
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
    """Start a sandbox that can reach package mirrors. Only a `trusted` one is given their secrets.

    `cache` names a volume for downloads. Install scripts can write to it, so no two
    repositories share one. `volumes` are folders to keep off the container's own layer.
    """
    settings = docker.settings
    mounts = [Mount(folder, None) for folder in volumes]
    downloads = SCRATCH
    if cache:
        docker.create_volume(cache)
        mounts.append(Mount(_CACHE, cache))
        downloads = _CACHE
    with ExitStack() as stack:
        if mirrors.needs_relay(settings) and not trusted:
            sandbox = stack.enter_context(_start_behind_relay(docker, image, mounts))
        else:
            sandbox = stack.enter_context(_start(docker, image, settings.install_network, mounts))
            sandbox.variables = mirrors.direct_variables(settings)
        sandbox.variables |= {"BUGQUARRY_CACHE": downloads, "UV_CACHE_DIR": f"{downloads}/uv"}
        _trust_certificates(sandbox)
        if settings.debian_mirror:
            _use_debian_mirror(sandbox)
        yield sandbox


@contextmanager
def _start(
    docker: DockerClient, image: str, network: str, mounts: Sequence[Mount] = ()
) -> Iterator[Sandbox]:
    with start_container(docker, image, network, [Mount(SCRATCH, None), *mounts]) as container:
        yield Sandbox(container)


@contextmanager
def _start_behind_relay(docker: DockerClient, image: str, mounts: list[Mount]) -> Iterator[Sandbox]:
    """Start a container that holds the mirrors' secrets, and a sandbox that fetches through it.

    The relay runs on the base layer, which no repository's code has touched. The sandbox shares
    only its network, and has no right to capture packets.
    """
    settings = docker.settings
    relay_variables = mirrors.relay_variables(settings)
    with _start(docker, base_recipe(docker).tag(), settings.install_network) as relay:
        _trust_certificates(relay)
        relay.put(programs.files("relay"))
        done = relay.run(programs.command("relay", SCRATCH), _SETUP_SECONDS, relay_variables)
        if done.status != 0:
            raise TransientError(f"The relay to the mirrors did not start: {done.output[-300:]}")
        network = f"container:{relay.container}"
        if settings.install_network == "host":
            network = "host"  # A rootless engine cannot join it by way of another container.
        with _start(docker, image, network, mounts) as sandbox:
            sandbox.network_owner = relay.container
            sandbox.variables = mirrors.relayed_variables(settings, port=int(done.output))
            yield sandbox


def _trust_certificates(sandbox: Sandbox) -> None:
    bundle = mirrors.ca_bundle(sandbox.docker.settings)
    if bundle:
        sandbox.put({"ca.pem": bundle, "apt.conf": _APT_CONFIG})
        sandbox.variables |= dict.fromkeys(mirrors.CA_VARIABLES, f"{SCRATCH}/ca.pem")
        sandbox.variables["APT_CONFIG"] = f"{SCRATCH}/apt.conf"


def _use_debian_mirror(sandbox: Sandbox) -> None:
    sandbox.variables["APT_CONFIG"] = f"{SCRATCH}/apt.conf"
    script = resource("envbuilder.docker.network", "apt.sh")
    sandbox.run(script, _SETUP_SECONDS, {"APT_SOURCES": f"{SCRATCH}/sources.list"})
