"""Building one Cargo target, and running each of its tests in a process of its own.

That way, a test that aborts or hangs does not take the others' results with it.
"""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from envbuilder.languages.rust.in_image.doctests import (
    Doctest,
    filter_arguments,
    passed_in,
    read_listing,
)
from envbuilder.languages.rust.in_image.json_types import TestResultJson
from envbuilder.languages.rust.in_image.processes import ProcessResult, run_process
from envbuilder.runner.in_image import mock_llm

MAX_MESSAGE_CHARACTERS = 1500
_SHARE_OF_THE_LIMIT_FOR_A_BATCH = 0.25
"""A batch hides each test's time. So it counts only if none can have come near its own limit."""
# Cargo calls this as its target runner, in place of the test binary. It records the call.
_RECORDER = """#!/usr/bin/python3 -I
import json, os, sys
with open(sys.argv[0] + ".json", "w") as file:
    json.dump([sys.argv[1], os.getcwd(), dict(os.environ)], file)
"""
_COMPILER_FAILED = re.compile(r"(?i)could not compile|failed to run custom build command")
_COMPILE_ERROR_IN_TEST = re.compile(r"(?m)^error\[E\d+\]|Couldn't compile the test")
_END_OF_MESSAGE = re.compile(r"\n(?:note: [Rr]un with `RUST_BACKTRACE|test result: )")


class TargetBuildError(Exception):
    """A target did not build, so it gave no tests."""

    def __init__(self, cargo_output: str) -> None:
        errors = cargo_output[max(0, cargo_output.find("error")) :]
        message = errors[:3000] + errors[3000:][-2000:]
        # If Cargo fails before it compiles anything, the code has not been shown to fail.
        status = "failed" if _COMPILER_FAILED.search(cargo_output) else "skipped"
        self.result: TestResultJson = {"status": status, "kind": "compile", "message": message}


class CargoInvocation(NamedTuple):
    """How Cargo would start a test binary."""

    executable: str
    folder: Path
    variables: dict[str, str]

    def run(self, arguments: list[str], timeout: float) -> ProcessResult:
        return run_process([self.executable, *arguments], self.folder, self.variables, timeout)


class TestBinary:
    """A target's compiled unit or integration tests."""

    separator = "::"
    weight = 0.1  # A compiled test starts far sooner than a Python one.
    runs_unrelated_tests = True

    def __init__(
        self, invocation: CargoInvocation, names: list[str], log_file: Path, timeout: float
    ) -> None:
        self.names = names
        self._invocation = invocation
        self._log_file = log_file
        self._timeout = timeout
        self._listed_as = {name: name for name in names}

    def rename(self, listed_as: Mapping[str, str]) -> None:
        """Offer only these tests. Each maps the name to report to the name in the binary."""
        listed = set(self.names)
        self._listed_as = {name: new for name, new in listed_as.items() if new in listed}
        self.names = sorted(self._listed_as)

    def run_together(self, names: list[str]) -> dict[str, TestResultJson]:
        """Return no result: compiled tests that ran together would share a process."""
        return {}

    def run(self, name: str) -> TestResultJson:
        """Run one test. The result comes from libtest's log file, never from what a test prints."""
        self._log_file.write_text("")
        mock_llm.reset()
        arguments = ["--exact", self._listed_as[name], "--nocapture"]
        arguments += ["--logfile", str(self._log_file)]
        process = self._invocation.run(arguments, self._timeout)
        log = self._log_file.read_text(errors="replace")
        if log.lstrip().startswith("running "):  # Some harnesses log as they would print.
            log = log.partition("... ")[2]
        return _test_result(process, passed=log.startswith("ok"), skipped=log.startswith("ignored"))


def build_test_binary(
    command: list[str], folder: Path, scratch: Path, timeout: float
) -> TestBinary:
    """Build a target with `cargo test` and list its tests, or raise `TargetBuildError`."""
    recorder = scratch / "recorder"
    recorder.write_text(_RECORDER)
    recorder.chmod(0o755)
    recording = scratch / "recorder.json"
    recording.unlink(missing_ok=True)
    runner_variable = f"CARGO_TARGET_{os.uname().machine.upper()}_UNKNOWN_LINUX_GNU_RUNNER"
    build = run_process(command, folder, os.environ | {runner_variable: str(recorder)})
    if not recording.exists():
        raise TargetBuildError(build.output)
    executable, working_folder, variables = json.loads(recording.read_text())
    del variables[runner_variable]
    invocation = CargoInvocation(executable, Path(working_folder), variables)
    listing = invocation.run(["--list"], timeout)
    names = re.findall(r"(?m)^(.+): test$", listing.output)
    return TestBinary(invocation, names, scratch / "results", timeout)


class DoctestTarget:
    """A library's doctests. rustdoc captures what they print, so its own output can be trusted."""

    separator = "["
    weight = 5.0  # Each one is compiled and linked, which takes about a second.
    runs_unrelated_tests = False

    def __init__(
        self, command: list[str], folder: Path, doctests: dict[str, Doctest], timeout: float
    ) -> None:
        self.names = list(doctests)
        self.listed = list(doctests.values())
        self._command = command
        self._folder = folder
        self._doctests = doctests
        self._timeout = timeout

    def add_aliases(self, aliases: Mapping[str, Doctest]) -> None:
        """Make these names run these of the listed doctests."""
        self._doctests.update(aliases)
        self.names = list(self._doctests)

    def run_together(self, names: list[str]) -> dict[str, TestResultJson]:
        """Run doctests in one call of rustdoc, which reads the crate once and starts each apart."""
        if len(names) < 2:
            return {}
        process = self._call(names, self._timeout * _SHARE_OF_THE_LIMIT_FOR_A_BATCH)
        if process.status is None:
            return {}
        passed = passed_in(process.output)
        seconds = round(process.seconds / len(names), 3)
        return {
            name: {"status": "passed", "message": "", "seconds": seconds}
            for name in names
            if self._doctests[name].rustdoc_name in passed
        }

    def run(self, name: str) -> TestResultJson:
        """Compile and run one doctest."""
        process = self._call([name], self._timeout)
        passed = bool(re.search(r"(?m)^test result: ok\. [1-9]", process.output))
        return _test_result(process, passed=passed, skipped=not passed)

    def _call(self, names: list[str], timeout: float) -> ProcessResult:
        filters = filter_arguments([self._doctests[name] for name in names], self.listed)
        command = [*self._command, "--", "--test-threads=1", *filters]
        return run_process(command, self._folder, os.environ, timeout)


def list_doctests(command: list[str], folder: Path, timeout: float) -> DoctestTarget:
    """List the doctests of a `cargo test --doc` command, or raise `TargetBuildError`."""
    listing = run_process([*command, "--", "--list"], folder, os.environ)
    if listing.status != 0:
        raise TargetBuildError(listing.output)
    return DoctestTarget(command, folder, read_listing(listing.output, folder), timeout)


def _test_result(process: ProcessResult, *, passed: bool, skipped: bool) -> TestResultJson:
    """Return a test's result. What the harness reported counts only if the process succeeded."""
    seconds = round(process.seconds, 3)
    if process.status == 0 and passed:
        return {"status": "passed", "message": "", "seconds": seconds}
    if process.status == 0 and skipped:
        return {"status": "skipped", "message": "it is marked ignore", "seconds": seconds}
    return {
        "status": "failed",
        "kind": _failure_kind(process),
        "message": _failure_message(process),
        "seconds": seconds,
    }


def _failure_kind(process: ProcessResult) -> str:
    if process.status is None:
        return "hang"
    if _COMPILE_ERROR_IN_TEST.search(process.output):
        return "compile"
    if re.search(r"assertion|did not panic", process.output):
        return "assertion"
    return "exception"


def _failure_message(process: ProcessResult) -> str:
    if process.status is None:
        return f"no result within {process.seconds:.0f} s"
    output = _END_OF_MESSAGE.split(process.output)[0].strip()
    return output[-MAX_MESSAGE_CHARACTERS:] or f"it ended with status {process.status}"
