"""Checking whether the machine itself is slow, before a run is blamed for its time limit."""

from bugquarry.errors import TransientError
from envbuilder.docker import sandbox
from envbuilder.docker.client import DockerClient

MAX_SLOWDOWN = 2
"""The most wall time, in seconds, that one second of CPU time may take."""
_BURN_ONE_SECOND = """/usr/bin/python3 -I -c '
import time
started, spent = time.monotonic(), time.process_time()
while time.process_time() < spent + 1:
    pass
print(time.monotonic() - started)'"""


def check_speed(docker: DockerClient, image: str) -> None:
    """Raise `TransientError` unless a container gets a second of CPU in good time."""
    with sandbox.offline(docker, image) as box:
        done = box.run(_BURN_ONE_SECOND, 60)
    if done.status != 0 or float(done.output.split()[-1]) > MAX_SLOWDOWN:
        raise TransientError(
            "A run reached its time limit while this machine was overloaded. "
            "Lower workers, or stop other work."
        )
