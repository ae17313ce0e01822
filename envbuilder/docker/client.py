"""The connection to Docker, or to Podman through its Docker socket."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import gettempdir
from typing import NamedTuple

import requests
from docker import from_env
from docker.errors import APIError, DockerException, NotFound
from filelock import FileLock

from bugquarry.errors import FULL_DISK, DockerError, TransientError, is_about_space
from bugquarry.last_used import LastUsed
from bugquarry.places import former_places, note_places
from bugquarry.settings import Settings
from envbuilder.docker import sharing

OWNER_LABEL = "bugquarry.home"
_DRIVERS_WITH_SLOW_COMMITS = {"btrfs", "fuse-overlayfs", "vfs", "zfs"}
_CONNECTIONS_PER_WORKER = 4


class ListedImage(NamedTuple):
    """An image, as the container engine lists it."""

    id: str
    names: list[str]
    """Each as `DockerClient.short_name` gives it."""
    labels: dict[str, str]
    created: int
    size: int
    """In bytes, with the layers under it."""


class DockerClient:
    """A connection to the container engine, on behalf of one home. Raises if there is none."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.owner = _owner_at(settings.home)
        """The label value that marks this home's images, containers and volumes."""
        self.labels = {OWNER_LABEL: self.owner}
        self.ours = {"label": f"{OWNER_LABEL}={self.owner}"}
        """A filter for Docker's lists, which keeps only what this home made."""
        self.usage = LastUsed(settings.home)
        self._announced = False
        connections = max(10, settings.workers * _CONNECTIONS_PER_WORKER)
        try:
            self.api = from_env(timeout=10, max_pool_size=connections).api
            # An engine that is deleting layers tells its version at once, but the rest late.
            self.api.timeout = int(max(settings.install_timeout, settings.run_timeout)) + 600
            self.info = self.api.info()
            version = self.api.version()
        except (DockerException, requests.RequestException) as error:
            raise _unreachable(error) from None
        self.platform = f"{version['Os']}/{version['Arch']}"
        """What the engine runs without emulation, such as `linux/amd64`."""
        self.is_podman = any("Podman" in part["Name"] for part in version.get("Components") or [])
        containerd = "io.containerd.snapshotter" in str(self.info.get("DriverStatus"))
        classic_store = not (containerd or self.is_podman)
        self.commits_slowly = classic_store and self.info["Driver"] in _DRIVERS_WITH_SLOW_COMMITS
        """Whether a layer is made faster by `layers.import_layer` than by a commit."""

    def check(self) -> str:
        """Describe the engine in a line. Raises `DockerError` if it may not run a sandbox."""
        self.require_caps()
        name = "Podman" if self.is_podman else "Docker"
        storage = f"storage driver {self.info['Driver']}"
        if self.info["Driver"] == "vfs":
            storage += " (it copies the whole image for each container: choose overlay)"
        parts = [
            f"{name} {self.info['ServerVersion']}",
            self.platform,
            f"{self.info['NCPU']} CPUs",
            storage,
        ]
        if not self.can_cap:
            parts.append("no caps on memory and processes")
        return ", ".join(parts)

    def require_caps(self) -> None:
        """Raise `DockerError` if the engine would ignore the caps on memory and processes."""
        if not (self.settings.run_without_caps or self.can_cap):
            raise DockerError(
                "The container engine cannot cap memory and processes, so a repository's tests "
                "could take the whole machine. Enable the memory and pids cgroups; a rootless "
                "engine needs cgroups v2 for that. To accept the risk, set run_without_caps = true."
            )

    @cached_property
    def can_cap(self) -> bool:
        """Whether the engine enforces the caps on memory and processes."""
        if not self.is_podman:
            return bool(self.info.get("MemoryLimit") and self.info.get("PidsLimit"))
        # Podman's answer in Docker's format knows only cgroups v1, and ignores who is asking.
        with self.translating_errors():
            url = f"{self.api.base_url}/v4.0.0/libpod/info"
            response = self.api.get(url, timeout=self.api.timeout)
            response.raise_for_status()
            controllers = response.json()["host"]["cgroupControllers"] or []
        return "memory" in controllers and "pids" in controllers

    def owners(self) -> set[str]:
        """Return the label values that mark the home's images, at its present and former paths."""
        return {self.owner, *map(_owner_at, former_places(self.settings.home))}

    def announce(self) -> None:
        """Tell the engine's other homes where this one is, so that they keep what it uses."""
        if not self._announced:
            note_places(self.settings.home)
            sharing.announce(self.api, self.owner, self.settings.home)
            self._announced = True

    def has_image(self, tag: str) -> bool:
        try:
            self.api.inspect_image(tag)
        except NotFound:
            return False
        return True

    def platform_of(self, image: str) -> str:
        """Return the platform that an image on this engine was made for."""
        found = self.api.inspect_image(image)
        return f"{found['Os']}/{found['Architecture']}"

    def take_image(self, tag: str) -> bool:
        """Mark an image as in use, so that it is not evicted, and return whether it exists."""
        self.announce()
        self.use_image(tag)
        return self.has_image(tag)

    def use_image(self, name: str, note: str | None = None) -> None:
        """Record that the home uses an image, however its name is spelt."""
        self.usage.use(self.short_name(name), note)

    def volume_name(self, repo: str) -> str:
        """Return the name of a repository's download cache, and the start of its other caches'."""
        repository = hashlib.sha256(repo.lower().encode()).hexdigest()[:12]
        return f"bugquarry-{self.owner}-{repository}"

    def create_volume(self, name: str) -> None:
        """Make a cache of this home's, unless it exists, and mark it as in use."""
        self.usage.use(name)
        self.api.create_volume(name, labels=self.labels)  # Podman ignores a mount's labels.

    def short_name(self, name: str) -> str:
        """Return an image's name without the parts that engines add and drop by themselves.

        Docker lists `docker.io/u/r` as `u/r`. Podman lists `u/r` under docker.io or localhost.
        """
        if self.is_podman:
            name = name.removeprefix("localhost/")
        return name.removeprefix("docker.io/").removeprefix("library/")

    def images(self) -> list[ListedImage]:
        """List everyone's images, the oldest first."""
        found = [
            ListedImage(
                id=image["Id"],
                names=[self.short_name(name) for name in image.get("RepoTags") or []],
                labels=image.get("Labels") or {},
                created=image["Created"],
                size=image["Size"],
            )
            for image in self.api.images()
        ]
        return sorted(found, key=lambda image: image.created)

    def labels_of(self, image: str) -> dict[str, str]:
        """Return an image's labels. Docker 29 leaves the field out where there are none."""
        config = self.api.inspect_image(image).get("Config") or {}
        return config.get("Labels") or {}

    def lock(self, name: str) -> FileLock:
        """Return a lock that keeps two workers, of any process, from making the same thing."""
        digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:24]
        return FileLock(Path(gettempdir(), f"bugquarry-locks-{os.getuid()}", digest))

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        """Raise `DockerError` for a lost engine or a full disk, else `TransientError`."""
        try:
            yield
        except (DockerException, requests.RequestException) as error:
            try:
                self.api.ping()
            except (DockerException, requests.RequestException):
                raise _unreachable(error) from None
            if is_about_space(error):
                raise DockerError(FULL_DISK) from None
            cause = error.explanation if isinstance(error, APIError) else error
            raise TransientError(f"Docker failed: {cause}") from None


def _owner_at(home: Path) -> str:
    return hashlib.sha256(bytes(home)).hexdigest()[:12]


def _unreachable(error: Exception) -> DockerError:
    if "Permission" in str(error):
        return DockerError("Docker refuses this user. Join the docker group and log in again.")
    return DockerError(
        "Docker is not reachable. Install and start it, or correct DOCKER_HOST. "
        "For Podman, DOCKER_HOST names the socket of `podman system service`."
    )
