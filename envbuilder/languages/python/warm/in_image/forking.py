"""The runner's handle on a parent: an interpreter of the project that forks pytest processes."""

from __future__ import annotations

import json
import socket
import subprocess
from pathlib import Path
from typing import NamedTuple

from envbuilder.languages.python.in_image.supervisor import PYTHON, PytestStart

PRELOAD_SECONDS = 180
_START_PARENT = """import sys
sys.path[0] = sys.argv[1]
from envbuilder.languages.python.warm.in_image import parent
parent.main(int(sys.argv[2]))"""


class _ForkedPytest(NamedTuple):
    pid: int
    channel: socket.socket

    def wait(self) -> int:
        return _receive(self.channel)


class ForkingParent:
    """Starts the program of `parent.py`, and sends it orders."""

    def __init__(self, variables: dict[str, str], runner_folder: Path) -> None:
        self._runner_folder = runner_folder
        self._preloaded = 0
        self._channel, its_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with its_end:
            self.pid = subprocess.Popen(
                [PYTHON, "-c", _START_PARENT, runner_folder, str(its_end.fileno())],
                env=variables,
                stdout=subprocess.DEVNULL,
                pass_fds=[its_end.fileno()],
            ).pid

    def preload(self, modules: list[str]) -> None:
        """Have the parent import these modules. Each call's list begins with the one before."""
        names = self._runner_folder / "modules"
        names.write_text(" ".join(modules[self._preloaded :]))
        self._preloaded = len(modules)
        self._channel.send(json.dumps({"preload": str(names)}).encode())
        self._channel.settimeout(PRELOAD_SECONDS)
        _receive(self._channel)
        self._channel.settimeout(None)

    def fork(self, start: PytestStart) -> _ForkedPytest:
        """Start pytest as `start_interpreter` would."""
        order = {
            "runner_folder": str(start.runner_folder),
            "folder": str(start.folder),
            "variables": start.variables,
        }
        socket.send_fds(self._channel, [json.dumps(order).encode()], [start.output, start.events])
        return _ForkedPytest(_receive(self._channel), self._channel)


def _receive(channel: socket.socket) -> int:
    return int(channel.recv(100))
