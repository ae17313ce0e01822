"""The host's side of a warm container."""

import json
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from docker.errors import APIError, NotFound
from pydantic import TypeAdapter

from envbuilder.docker import resident
from envbuilder.docker.client import DockerClient
from envbuilder.docker.containers import Program, unstarted_container
from envbuilder.docker.recipe import Recipe
from envbuilder.docker.resident import Resident, ResidentLost
from envbuilder.docker.sandbox import MAX_FILE_BYTES
from envbuilder.runner.report import TestReport
from envbuilder.runner.script import Driver, runner_files, source_files
from envbuilder.runner.spec import TestSpec
from envbuilder.runner.warm.in_image.server import RUNNER_FOLDER

MAX_TASK_BYTES = 300 << 20
"""A task's own folders stay in the container's memory, and are unpacked for every run."""
_SERVER_PACKAGE = "envbuilder.runner.warm.in_image"
_SCRATCH_FOLDERS = ("/tmp", "/var/tmp")
_SETUP_SECONDS = 120
_START_SERVER = f"""import importlib, json, pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_FSIZE, ({MAX_FILE_BYTES}, {MAX_FILE_BYTES}))
files = json.loads(sys.stdin.buffer.readline())
for name, text in files.items():
    path = pathlib.Path("{RUNNER_FOLDER}", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
sys.path.insert(0, "{RUNNER_FOLDER}")
from {_SERVER_PACKAGE} import server
server.serve(importlib.import_module(sys.argv[1] + ".driver"), files)"""
_REPORT = TypeAdapter[TestReport | None](TestReport | None)


class WarmContainer:
    """Runs one task image's tests, each time from the same files, without importing anew.

    Such a run may differ from one in a fresh container, so every caller has a check.
    """

    def __init__(self, docker: DockerClient, parked: Resident | None) -> None:
        self._docker = docker
        self._resident = parked

    def load(self, image: str, driver: Driver, start: Callable[[], Resident]) -> None:
        """Get ready for a task. If that cannot be done, every run needs a fresh container."""
        if self._resident:
            self._resident.container.charge_to_this_work()
            if self._resident.loaded == image:
                return
        archives = _archives_of(self._docker, image, driver.task_folders)
        if not archives:
            self.close()
            return
        request = _line({"archives": {folder: len(data) for folder, data in archives.items()}})
        try:
            self._resident = self._resident or start()
            self._resident.ask(b"".join([request, *archives.values()]), _SETUP_SECONDS)
            self._resident.loaded = image
        except (ResidentLost, APIError):  # An engine may refuse a setting of such a container.
            self.close()

    def run(self, test_spec: TestSpec, patch: str, *, learn: bool) -> TestReport | None:
        """Run tests after `patch`. Return None if that takes a fresh container.

        With `learn`, later runs reuse what this one imports and compiles, so it must be trusted.
        """
        if not self._resident:
            return None
        request = {"test_spec": test_spec.model_dump(mode="json"), "patch": patch, "learn": learn}
        container = self._resident.container
        try:
            answer = self._resident.ask(_line(request), self._docker.settings.run_timeout)
            report = _REPORT.validate_json(answer)
        except (ResidentLost, ValueError):
            self.close()
            return None
        cpu_seconds = container.charge_cpu()
        return report and report.but(cpu_seconds=cpu_seconds, warm=True)

    def close(self) -> None:
        """End the container, so that no later task gets it."""
        if self._resident:
            self._resident.close()
            self._resident = None

    def park(self, key: Hashable) -> None:
        """Leave the container to the next task with this key, unless it has ended."""
        if self._resident:
            resident.park(key, self._resident, capacity=2 * self._docker.settings.workers)


@contextmanager
def warm_container(
    docker: DockerClient, driver: Driver, group: str, image: str, recipe: Recipe
) -> Iterator[WarmContainer]:
    """Give a warm container for a task's image, and park it afterwards.

    Tasks of one `group` take turns in a container, if their images differ only in the task's layer.
    What a run has taught the container reaches no other group.
    """
    shared_image = _shared_image(docker, image, recipe)
    settings = docker.settings
    variables = tuple(docker.api.inspect_image(image)["Config"].get("Env") or [])
    key = (docker.owner, shared_image, group, variables, settings.memory_mb, settings.max_processes)
    container = WarmContainer(docker, resident.take(key, image))
    try:
        container.load(image, driver, partial(_start, docker, shared_image, driver, variables))
        yield container
    except BaseException:
        container.close()
        raise
    container.park(key)


def _shared_image(docker: DockerClient, image: str, recipe: Recipe) -> str:
    """Return the image below a task's layer, unless that layer may have written anywhere."""
    if len(recipe.layers) > 1 and recipe.layers[-1].folders:
        below = recipe.prefixes()[-2].tag()
        if docker.take_image(below):
            return below
    return image


def _start(
    docker: DockerClient, image: str, driver: Driver, variables: tuple[str, ...]
) -> Resident:
    assert driver.warm_package
    command = ["/usr/bin/python3", "-I", "-c", _START_SERVER, driver.warm_package]
    writable = [*driver.task_folders, *_SCRATCH_FOLDERS]
    started = Resident(docker, image, Program(command, list(variables)), writable)
    files = runner_files(driver) | source_files(_SERVER_PACKAGE) | source_files(driver.warm_package)
    started.ask(_line(files), _SETUP_SECONDS)
    return started


def _archives_of(
    docker: DockerClient, image: str, folders: tuple[str, ...]
) -> dict[str, bytes] | None:
    """Return a tar archive of each of these folders of an image, or None if they are too large."""
    archives = {}
    room = MAX_TASK_BYTES
    with unstarted_container(docker, image) as container_id:
        for folder in folders:
            with suppress(NotFound):
                chunks = []
                for chunk in docker.api.get_archive(container_id, folder)[0]:
                    chunks.append(chunk)
                    room -= len(chunk)
                    if room < 0:
                        return None
                archives[folder] = b"".join(chunks)
    return archives


def _line(request: object) -> bytes:
    return json.dumps(request).encode() + b"\n"
