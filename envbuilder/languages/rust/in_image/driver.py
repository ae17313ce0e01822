"""Puts the hidden tests into the source files, and runs the targets that a job names."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from envbuilder.languages.rust.in_image import restoring
from envbuilder.languages.rust.in_image.freshness import TARGET, fresh_builds
from envbuilder.languages.rust.in_image.packages import packages_in
from envbuilder.languages.rust.in_image.placing import changed_sources, place_tests
from envbuilder.languages.rust.in_image.running import TargetRun
from envbuilder.languages.rust.in_image.targets import Verdict
from envbuilder.runner.in_image.hidden import TESTBED, clear

STEERING = restoring.STEERING
MAX_LOG = 60_000


def run(test_spec: dict[str, Any], here: Path) -> dict[str, Any]:
    sources = changed_sources(test_spec)
    place_tests(test_spec, sources, everywhere=False)
    targets = []
    names: set[str] = set()
    for suite in test_spec["suites"]:
        folder = TESTBED / suite["folder"]
        packages = packages_in(folder)
        names.update(packages)
        for label in suite["files"]:
            package = packages.get(label.split("/")[0])
            targets.append(TargetRun(test_spec, label, folder, package, sources, here))
    with fresh_builds(names), _leaving_no_files(here):
        results = [target.run() for target in targets]
        # What does not compile may be only a test of the patch's own.
        if any(each.failure for each in results) and place_tests(
            test_spec, sources, everywhere=True
        ):
            results = [target.run() for target in targets]
        for number, target in enumerate(targets):
            results[number] = target.follow_moved_code(results[number])
    tests: dict[str, Verdict] = {}
    collection_errors: dict[str, Verdict] = {}
    for target, result in zip(targets, results, strict=True):
        tests.update(result.tests)
        if result.failure:
            collection_errors[target.label] = result.failure
    failures = {name: v for name, v in (collection_errors | tests).items() if v.get("kind")}
    log = "\n\n".join(f"---- {name}\n{verdict['message']}" for name, verdict in failures.items())
    return {"tests": tests, "collection_errors": collection_errors, "log": log[:MAX_LOG]}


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
