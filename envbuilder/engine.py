"""The connection to Docker."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import docker
import requests
from docker.errors import APIError, DockerException, ImageNotFound

from bugquarry.errors import EngineError, TransientError
from bugquarry.settings import Settings

OWNER_LABEL = "bugquarry.home"
_DRIVERS_WITH_SLOW_COMMITS = {"btrfs", "fuse-overlayfs", "vfs", "zfs"}
_CONNECTIONS_PER_WORKER = 4


class Engine:
    """A Docker engine, used on behalf of one home."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.owner = hashlib.sha256(bytes(settings.home)).hexdigest()[:12]
        self.labels = {OWNER_LABEL: self.owner}
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        try:
            self.api = docker.from_env(
                timeout=10, max_pool_size=max(10, settings.workers * _CONNECTIONS_PER_WORKER)
            ).api
            self.info = self.api.info()
        except (DockerException, requests.RequestException) as error:
            raise _unreachable(error) from None
        self.api.timeout = int(max(settings.install_timeout, settings.run_timeout)) + 600
        containerd = "io.containerd.snapshotter" in str(self.info.get("DriverStatus"))
        self.commits_slowly = self.info["Driver"] in _DRIVERS_WITH_SLOW_COMMITS and not containerd

    def has_image(self, tag: str) -> bool:
        try:
            self.api.inspect_image(tag)
        except ImageNotFound:
            return False
        return True

    def lock(self, name: str) -> threading.Lock:
        """Keeps two workers from making the same thing at once."""
        return self._locks[name]

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        """Tell an engine that has gone away from one that refused a request."""
        try:
            yield
        except (DockerException, requests.RequestException) as error:
            try:
                self.api.ping()
            except (DockerException, requests.RequestException):
                raise _unreachable(error) from None
            cause = error.explanation if isinstance(error, APIError) else error
            raise TransientError(f"Docker failed: {cause}") from None


def _unreachable(error: Exception) -> EngineError:
    if "Permission" in str(error):
        return EngineError("Docker refuses this user. Join the docker group and log in again.")
    return EngineError("Docker is not reachable. Install and start it, or correct DOCKER_HOST.")
