"""The first process of a warm container. It reads requests, and answers each in a line.

A request is a line of JSON. One with `archives` is followed by tar archives, which hold a task's
own folders. Any other has a `test_spec`, a `patch`, and `learn`, which says that the driver may
keep what this run has compiled and imported. The answer is a test report, or null if the run needs
a fresh container. On any fault the process ends, and the container with it.
"""

from __future__ import annotations

import json
import os
import select
import subprocess
import sys
import threading
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from envbuilder.runner.in_image import hidden, hosts, runner
from envbuilder.runner.warm.in_image import isolation

RUNNER_FOLDER = Path("/tmp/bugquarry-runner")


class NeedsFreshContainer(Exception):
    """A driver raises this for a run that would have to change the image."""


def serve(driver: ModuleType, runner_files: dict[str, str]) -> None:
    """Answer requests until the input ends."""
    isolation.allow_inspection(False)
    os.chdir("/")
    isolation.empty_writable_folders()
    # No child may inherit the channel to the host.
    requests = os.fdopen(os.dup(0), "rb")
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    threading.Thread(target=_exit_when_closed, args=(requests.fileno(),), daemon=True).start()
    answers.write("null\n")
    archives: dict[str, bytes] = {}
    for line in requests:
        request = json.loads(line)
        report = None
        if "archives" in request:
            archives = {folder: requests.read(size) for folder, size in request["archives"].items()}
        else:
            report = _run(driver, request, runner_files, archives)
        answers.write(json.dumps(report) + "\n")


def _exit_when_closed(requests: int) -> None:
    """End the container as soon as the host has gone, even in the middle of a run."""
    hang_up = select.poll()
    hang_up.register(requests, select.POLLRDHUP)
    hang_up.poll()
    os._exit(0)


def _run(
    driver: ModuleType,
    request: dict[str, Any],
    runner_files: dict[str, str],
    archives: dict[str, bytes],
) -> dict[str, Any] | None:
    """Fill the empty folders, run the tests, and leave the container as it was."""
    for name, text in runner_files.items():
        (RUNNER_FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
        (RUNNER_FOLDER / name).write_text(text)
    residents = driver.prepare(request["test_spec"], RUNNER_FOLDER)
    for folder, archive in archives.items():
        unpack = ["/bin/tar", "--extract", "--directory", str(Path(folder).parent)]
        subprocess.run(unpack, input=archive, check=True)
    state = isolation.lasting_state(residents)

    report = _run_in_a_child(driver, request)
    isolation.kill_all_except(residents)
    if report and request["learn"]:
        driver.learn(report)
    isolation.empty_writable_folders()
    if isolation.lasting_state(residents) != state:
        sys.exit("The run has changed the container.")
    return report


def _run_in_a_child(driver: ModuleType, request: dict[str, Any]) -> dict[str, Any] | None:
    """Run the tests in a copy of this process, so that the runner remembers no earlier run."""
    with os.fdopen(os.memfd_create("report"), "w+") as report:
        child = os.fork()
        if not child:
            try:
                json.dump(_apply_and_run(driver, request), report)
                report.flush()
            except BaseException:
                traceback.print_exc()
            os._exit(0)
        while os.wait()[0] != child:
            pass  # As the first process, this one also collects the tests' orphans.
        report.seek(0)
        found: dict[str, Any] | None = json.load(report)
        return found


def _apply_and_run(driver: ModuleType, request: dict[str, Any]) -> dict[str, Any] | None:
    if hosts.entries(request["test_spec"]):
        return None  # The hosts file is read-only here.
    if request["patch"]:
        hidden.git("apply", "--whitespace=nowarn", stdin=request["patch"].encode())
    try:
        return runner.run(driver, request["test_spec"], RUNNER_FOLDER)
    except NeedsFreshContainer:
        return None
