"""The control for a run that has reached its time limit: is the machine itself slow?"""

from bugquarry.errors import TransientError
from envbuilder.docker import sandbox
from envbuilder.docker.client import DockerClient

MAX_SLOWDOWN = 2
_SPIN = """/usr/bin/python3 -I -c '
import time
started, spent = time.monotonic(), time.process_time()
while time.process_time() < spent + 1:
    pass
print(time.monotonic() - started)'"""


def check_speed(docker: DockerClient, image: str) -> None:
    """Raise `TransientError` unless a container gets a second of CPU in good time."""
    with sandbox.offline(docker, image) as box:
        done = box.run(_SPIN, 60)
    if done.status != 0 or float(done.output.split()[-1]) > MAX_SLOWDOWN:
        raise TransientError(
            "A run reached its time limit while this machine was overloaded. "
            "Lower workers, or stop other work."
        )
