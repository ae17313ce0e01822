"""Puts the hidden tests into the source files, and runs the targets that a job names."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from envbuilder.in_image.hidden import TESTBED, clear
from envbuilder.rust.in_image import restoring
from envbuilder.rust.in_image.freshness import TARGET, fresh_builds
from envbuilder.rust.in_image.packages import packages_in
from envbuilder.rust.in_image.placing import changed_sources, place_tests
from envbuilder.rust.in_image.running import TargetRun
from envbuilder.rust.in_image.targets import Verdict

STEERING = restoring.STEERING
MAX_LOG = 60_000


def run(job: dict[str, Any], here: Path) -> dict[str, Any]:
    sources = changed_sources(job)
    place_tests(job, sources, everywhere=False)
    targets = []
    names: set[str] = set()
    for suite in job["suites"]:
        folder = TESTBED / suite["folder"]
        packages = packages_in(folder)
        names.update(packages)
        for label in suite["files"]:
            package = packages.get(label.split("/")[0])
            targets.append(TargetRun(job, label, folder, package, sources, here))
    with fresh_builds(names), _leaving_no_files(here):
        results = [target.run() for target in targets]
        # What does not compile may be only a test of the patch's own.
        if any(each.failure for each in results) and place_tests(job, sources, everywhere=True):
            results = [target.run() for target in targets]
        for number, target in enumerate(targets):
            results[number] = target.follow_moved_code(results[number])
    tests: dict[str, Verdict] = {}
    unloaded: dict[str, Verdict] = {}
    for target, result in zip(targets, results, strict=True):
        tests.update(result.tests)
        if result.failure:
            unloaded[target.label] = result.failure
    failures = {name: v for name, v in (unloaded | tests).items() if v.get("kind")}
    log = "\n\n".join(f"---- {name}\n{verdict['message']}" for name, verdict in failures.items())
    return {"tests": tests, "unloaded": unloaded, "log": log[:MAX_LOG]}


def for_a_shell(here: Path) -> dict[str, str]:
    return {}


@contextmanager
def _leaving_no_files(here: Path) -> Iterator[None]:
    """The next run in this container must find it as this one did."""

    def untracked() -> set[bytes]:
        listed = ["git", "ls-files", "-z", "--others", "--directory"]
        return set(subprocess.run(listed, cwd=TESTBED, capture_output=True).stdout.split(b"\0"))

    before = untracked()
    os.environ["TMPDIR"] = tempfile.mkdtemp(dir=here)
    yield
    for name in untracked() - before:
        if not name.endswith(b"Cargo.lock"):
            clear(TESTBED / os.fsdecode(name))
    for path in TARGET.glob("tmp/*"):
        clear(path)
