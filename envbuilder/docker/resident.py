"""A container that outlives one piece of work: a read-only image, and a program that answers us.

Between two pieces of work it is parked. This process keeps a few parked, for a short time.
"""

import threading
from collections.abc import Hashable
from contextlib import ExitStack, suppress

from docker.types import Mount
from docker.utils.socket import STDOUT, frames_iter

from bugquarry.errors import BugquarryError
from envbuilder.docker.client import DockerClient
from envbuilder.docker.containers import Program, start_container

MAX_ANSWER_BYTES = 32 << 20
PARKED_SECONDS = 120
_MAX_LOG_BYTES = 2000


class ResidentLost(BugquarryError):
    """The program has ended, or has overrun a cap. The message is the end of its log."""


class Resident:
    """An offline container whose only process answers each request in one line."""

    def __init__(
        self, docker: DockerClient, image: str, program: Program, writable: list[str]
    ) -> None:
        self.image = image
        self.loaded = ""
        """A name for what the program has been given, so that it is not sent twice."""
        self._stack = ExitStack()
        mounts = [Mount(folder, None) for folder in writable]
        self.container = self._stack.enter_context(
            start_container(docker, image, "none", mounts, program)
        )
        self._frames = frames_iter(self.container.stream, tty=False)

    def ask(self, request: bytes, timeout: float) -> bytes:
        """Send a request, and return the answer. After a `ResidentLost`, the container is gone."""
        watchdog = threading.Timer(timeout, self.container.remove)
        watchdog.daemon = True
        watchdog.start()
        answer = bytearray()
        log = b""
        try:
            with suppress(OSError):
                self.container.send(request)
                for stream, chunk in self._frames:
                    if stream != STDOUT:
                        log = (log + chunk)[-_MAX_LOG_BYTES:]
                        continue
                    answer += chunk
                    if answer.endswith(b"\n"):
                        return bytes(answer)
                    if len(answer) > MAX_ANSWER_BYTES:
                        break
        finally:
            watchdog.cancel()
        self.close()
        raise ResidentLost(log.decode(errors="replace"))

    def close(self) -> None:
        self._stack.close()


_parked: list[tuple[Hashable, Resident, threading.Timer]] = []
_parking = threading.Lock()


def park(key: Hashable, resident: Resident, capacity: int) -> None:
    """Keep a resident for `take`. Past `capacity`, the one that has waited longest is closed."""
    timer = threading.Timer(PARKED_SECONDS, _close_if_parked, [resident])
    timer.daemon = True
    with _parking:
        _parked.append((key, resident, timer))
        surplus = _parked[:-capacity]
    timer.start()
    for _, oldest, _ in surplus:
        _close_if_parked(oldest)


def take(key: Hashable, loaded: str) -> Resident | None:
    """Return a resident that was parked under this key, if possible one that has `loaded`."""
    with _parking:
        suitable = [resident for its_key, resident, _ in _parked if its_key == key]
    suitable.sort(key=lambda resident: resident.loaded != loaded)
    return next(filter(_unpark, suitable), None)


def close_parked(image: str | None = None) -> None:
    """Close the parked residents: all, or those that keep an image from being removed."""
    with _parking:
        residents = [resident for _, resident, _ in _parked if image in (None, resident.image)]
    for resident in residents:
        _close_if_parked(resident)


def _close_if_parked(resident: Resident) -> None:
    if _unpark(resident):
        resident.close()


def _unpark(resident: Resident) -> bool:
    """Take a resident off the list. Return False if another thread was quicker."""
    with _parking:
        for entry in _parked:
            if entry[1] is resident:
                entry[2].cancel()
                _parked.remove(entry)
                return True
    return False
