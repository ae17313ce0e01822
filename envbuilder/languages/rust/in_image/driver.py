"""The Rust driver: puts the hidden inline tests in place, and runs a test spec's Cargo targets."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from envbuilder.languages.rust.in_image import incremental, restoring
from envbuilder.languages.rust.in_image.budgeted_run import TargetResult, absent_tests
from envbuilder.languages.rust.in_image.freshness import TARGET_DIR, fresh_builds
from envbuilder.languages.rust.in_image.json_types import (
    TestReportJson,
    TestResultJson,
    TestSpecJson,
)
from envbuilder.languages.rust.in_image.packages import packages_in
from envbuilder.languages.rust.in_image.sources import changed_sources, place_tests
from envbuilder.languages.rust.in_image.target_run import TargetRun
from envbuilder.runner.in_image.hidden import TESTBED, clear

STEERING = restoring.STEERING
MAX_LOG_CHARACTERS = 60_000
_ABSENT = "the test does not exist, as a `cfg` leaves it out of the build"


def run(test_spec: TestSpecJson, scratch: Path) -> TestReportJson:
    """Build and run the test spec's targets, and return the report."""
    incremental.use_cache(scratch)
    sources = changed_sources(test_spec)
    place_tests(test_spec, sources, everywhere=False)
    targets = []
    package_names: set[str] = set()
    for suite in test_spec["suites"]:
        folder = TESTBED / suite["folder"]
        packages = packages_in(folder)
        package_names.update(packages)
        for label in suite["files"]:
            package = packages.get(label.split("/")[0])
            targets.append(TargetRun(test_spec, label, folder, package, sources, scratch))

    with fresh_builds(package_names), _removing_new_files(scratch):
        results = _run_targets(targets, test_spec)
        if any(result.collection_error for result in results):
            # What does not compile may be one of the patch's own tests, so remove them all.
            changed = place_tests(test_spec, sources, everywhere=True)
            if changed:
                results = _run_targets(targets, test_spec)
        targets = targets[: len(results)]
        for number, target in enumerate(targets):
            if not _is_settled(results[number], test_spec):
                results[number] = target.follow_moved_code(results[number])
    return _report(test_spec, targets, results)


def for_a_shell(scratch: Path) -> dict[str, str]:
    """Return the variables that an agent's shell needs for this language. Rust needs none."""
    return {}


def _run_targets(targets: list[TargetRun], test_spec: TestSpecJson) -> list[TargetResult]:
    results = []
    for target in targets:
        results.append(target.run())
        if _is_settled(results[-1], test_spec):
            break
    return results


def _is_settled(result: TargetResult, test_spec: TestSpecJson) -> bool:
    return any(test["status"] == test_spec["stop_at"] for test in result.tests.values())


def _report(
    test_spec: TestSpecJson, targets: list[TargetRun], results: list[TargetResult]
) -> TestReportJson:
    tests: dict[str, TestResultJson] = {}
    collection_errors: dict[str, TestResultJson] = {}
    for target, result in zip(targets, results, strict=True):
        tests.update(result.tests)
        for test in absent_tests(test_spec, target.label, result):
            tests[unquote(test)] = {"status": "failed", "kind": "compile", "message": _ABSENT}
        if result.collection_error:
            collection_errors[target.label] = result.collection_error
    sections = []
    for name, test_result in (collection_errors | tests).items():
        if test_result.get("kind"):
            sections.append(f"---- {name}\n{test_result['message']}")
    log = "\n\n".join(sections)[:MAX_LOG_CHARACTERS]
    cut = [target.label for target, result in zip(targets, results, strict=True) if result.is_cut]
    return {"tests": tests, "collection_errors": collection_errors, "cut": cut, "log": log}


@contextmanager
def _removing_new_files(scratch: Path) -> Iterator[None]:
    """Remove the files that the tests leave behind, as the next run may share this container."""
    before = _untracked_files()
    os.environ["TMPDIR"] = tempfile.mkdtemp(dir=scratch)
    yield
    for name in _untracked_files() - before:
        if not name.endswith(b"Cargo.lock"):
            clear(TESTBED / os.fsdecode(name))
    for path in TARGET_DIR.glob("tmp/*"):
        clear(path)


def _untracked_files() -> set[bytes]:
    command = ["git", "ls-files", "-z", "--others", "--directory"]
    listing = subprocess.run(command, cwd=TESTBED, capture_output=True).stdout
    return set(listing.split(b"\0"))
