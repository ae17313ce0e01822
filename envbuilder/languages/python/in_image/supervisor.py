"""Running pytest in a child process, so that a test that hangs or crashes hides no other.

The plugin reports each step over a pipe. When a test overruns its limit or takes the process
down, it has failed, and a new process goes on with the tests that remain.
"""

from __future__ import annotations

import contextlib
import json
import os
import queue
import signal
import subprocess
import threading
from collections import deque
from pathlib import Path
from typing import Any, Callable, NamedTuple, Protocol
from urllib.parse import unquote

from envbuilder.languages.python.in_image import clock
from envbuilder.languages.python.in_image.in_pytest import configs, entry_points
from envbuilder.languages.python.in_image.in_pytest.messages import (
    CONFIG_FILE,
    PluginConfig,
    mentions_import_error,
)
from envbuilder.runner.in_image.hidden import TESTBED
from envbuilder.runner.in_image.stopwatch import TICK, Stopwatch
from envbuilder.runner.in_image.tail import Tail

PYTHON = "/opt/env/bin/python"
MIN_COLLECTION_SECONDS = 60
COLLECTION_TIMEOUT_FACTOR = 6
MAX_LOG_CHUNKS = 200
MAX_FAILURE_LOG = 4000
_START_PLUGIN = """import sys
sys.path[0] = sys.argv[1]
from envbuilder.languages.python.in_image.in_pytest.main import main
main(sys.argv[1], int(sys.argv[2]))"""


class PytestStart(NamedTuple):
    """How to start the plugin, in a session of its own."""

    runner_folder: Path
    folder: Path
    variables: dict[str, str]
    output: int
    """The file descriptor for all that it prints."""
    events: int
    """The file descriptor for its events."""


class Child(Protocol):
    @property
    def pid(self) -> int: ...

    def wait(self) -> int: ...


StartPytest = Callable[[PytestStart], Child]


def start_interpreter(start: PytestStart) -> Child:
    """Start pytest in a new interpreter."""
    return subprocess.Popen(
        [PYTHON, "-c", _START_PLUGIN, start.runner_folder, str(start.events)],
        cwd=start.folder,
        env=start.variables,
        stdin=subprocess.DEVNULL,
        stdout=start.output,
        stderr=start.output,
        pass_fds=[start.events],
        start_new_session=True,
    )


def pytest_variables(test_spec: dict[str, Any], runner_folder: Path) -> dict[str, str]:
    """Return the environment variables that give an interpreter the spec's seed and clock."""
    return {
        **os.environ,
        **clock.shifted_by(test_spec["clock_shift"], runner_folder),
        "PYTHONHASHSEED": str(test_spec["seed"]),
    }


class _PytestProcess(NamedTuple):
    child: Child
    events: queue.Queue[dict[str, Any]]
    output: Tail


class _PytestEnding(NamedTuple):
    """Where a pytest process was when it ended, or overran its time limit."""

    collected: bool
    unfinished_test: str | None
    hung: bool
    time_limit: float
    seconds: float
    """How long its last step took."""


class PytestSupervisor:
    """Starts as many pytest processes as a test spec takes, and gathers their results."""

    def __init__(self, test_spec: dict[str, Any], runner_folder: Path, start: StartPytest) -> None:
        self._test_spec = test_spec
        self._runner_folder = runner_folder
        self._start_pytest = start
        self._variables = pytest_variables(test_spec, runner_folder)
        self.results: dict[str, dict[str, Any]] = {}
        self.collection_errors: dict[str, dict[str, Any]] = {}
        self.cases: dict[str, list[str]] = {}
        self.groups: list[str] = []
        self.imported: list[str] = []
        self.over_budget_files: set[str] = set()
        self.log: deque[str] = deque(maxlen=MAX_LOG_CHUNKS)

    def run_files(self, suite: dict[str, Any], files: list[str]) -> None:
        """Run the tests in these of a suite's files, until each has a result."""
        if self._has_its_answer():
            return
        ending = self._run_process(suite, files)
        while ending.unfinished_test is not None and not self._has_its_answer():
            ending = self._run_process(suite, files)
        if len(files) == 1:
            return
        # One file's conftest, or its name, can keep the others from loading.
        for file in files:
            message = self.collection_errors.get(file, {}).get("message", "")
            if not ending.collected or "import file mismatch" in message:
                self.collection_errors.pop(file, None)
                self.run_files(suite, [file])

    def _has_its_answer(self) -> bool:
        stop_at = self._test_spec["stop_at"]
        return any(result["status"] == stop_at for result in self.results.values())

    def _run_process(self, suite: dict[str, Any], files: list[str]) -> _PytestEnding:
        config_backups = configs.swap_in(self._test_spec["configs"])
        process = self._start(suite, files, config_backups)
        ending = self._follow(process)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.child.pid, signal.SIGKILL)
        status = process.child.wait()
        configs.restore(config_backups)
        output = process.output.finish()
        self.log.append(output)
        self._record_interruption(ending, files, status, output)
        return ending

    def _start(
        self, suite: dict[str, Any], files: list[str], config_backups: dict[str, str | None]
    ) -> _PytestProcess:
        config = self._plugin_config(suite["command"], files, config_backups)
        (self._runner_folder / CONFIG_FILE).write_text(json.dumps(config._asdict()))
        read_output, write_output = os.pipe()
        read_events, write_events = os.pipe()
        child = self._start_pytest(
            PytestStart(
                self._runner_folder,
                TESTBED / suite["folder"],
                self._variables,
                write_output,
                write_events,
            )
        )
        os.close(write_output)
        os.close(write_events)
        events: queue.Queue[dict[str, Any]] = queue.Queue()
        threading.Thread(target=_read_events, args=(read_events, events), daemon=True).start()
        return _PytestProcess(child, events, Tail(os.fdopen(read_output, "rb")))

    def _plugin_config(
        self, command: list[str], files: list[str], config_backups: dict[str, str | None]
    ) -> PluginConfig:
        test_spec = self._test_spec
        inline_tests = test_spec["inline_tests"]
        only = test_spec["only"]
        if only is not None:
            only = [unquote(name, errors="surrogatepass") for name in only]
        manifests_of_the_fix = [text for text in test_spec["configs"].values() if text]
        return PluginConfig(
            files=files,
            command=command,
            docstrings={file: inline_tests[file] for file in files if file in inline_tests},
            only=only,
            touched=[unquote(name) for name in test_spec["touched"]],
            finished=self.results,
            budgets=test_spec["budgets"],
            grouped=test_spec["grouped"],
            trusted_manifests=entry_points.declared_by_the_base() + manifests_of_the_fix,
            seed=test_spec["seed"],
            per_file=test_spec["per_file"],
            stop_at=test_spec["stop_at"],
            isolated=set(files) <= set(test_spec["written"]),
            watched=test_spec["watched"],
            config_backups=config_backups,
        )

    def _follow(self, process: _PytestProcess) -> _PytestEnding:
        """Record the plugin's events until the process ends, or one step takes too long."""
        stopwatch = Stopwatch(process.child.pid)
        test_timeout = self._test_spec["test_timeout"]
        time_limit = max(MIN_COLLECTION_SECONDS, COLLECTION_TIMEOUT_FACTOR * test_timeout)
        collected = False
        running_test = None
        step_started = 0.0
        while True:
            event = _next_event(process.events, stopwatch, deadline=step_started + time_limit)
            seconds = max(0, round(stopwatch.read() - step_started, 3))
            step_started = stopwatch.read()
            if event["event"] == "collection_error":
                self.collection_errors[event["file"]] = event["result"]
            elif event["event"] == "loaded":
                collected = True
                time_limit = test_timeout
                self.cases.update(event["cases"])
                self.groups += event["groups"]
            elif event["event"] == "start":
                running_test = event["test"]
            elif event["event"] == "finish":
                running_test = None
                self._record_result(event["test"], event["result"], seconds)
            else:
                self.imported += event.get("imported", [])
                hung = event["event"] == "overrun"
                return _PytestEnding(collected, running_test, hung, time_limit, seconds)

    def _record_result(self, test: str, result: dict[str, Any] | None, seconds: float) -> None:
        if result:
            self.results[test] = {**result, "seconds": seconds}
        else:
            self.over_budget_files.add(test.partition("::")[0])

    def _record_interruption(
        self, ending: _PytestEnding, files: list[str], status: int, output: str
    ) -> None:
        """Fail the test that the process ended in, or all files if it ended during collection."""
        if ending.hung:
            kind = "hang"
            cause = f"no result within {ending.time_limit:.0f} s"
        else:
            kind = "exception"
            cause = f"pytest ended with status {status}"
        failure = {"status": "failed", "kind": kind, "message": cause}
        if ending.unfinished_test:
            self.log.append(f"\n{ending.unfinished_test}: {cause}\n")
            self._record_result(ending.unfinished_test, failure, ending.seconds)
        if ending.collected:
            return
        if not ending.hung and output:
            failure["message"] = output[-MAX_FAILURE_LOG:]
            if mentions_import_error(output):
                failure["kind"] = "import"
        self.collection_errors.update(dict.fromkeys(files, failure))


def _next_event(
    events: queue.Queue[dict[str, Any]], stopwatch: Stopwatch, deadline: float
) -> dict[str, Any]:
    """Return the plugin's next event, or an `overrun` once the stopwatch passes the deadline."""
    while True:
        try:
            return events.get(timeout=TICK)
        except queue.Empty:
            if stopwatch.read() > deadline:
                return {"event": "overrun"}


def _read_events(pipe: int, events: queue.Queue[dict[str, Any]]) -> None:
    """Queue each event from the pipe, and an `end` when it closes or holds a broken line."""
    with os.fdopen(pipe, "rb") as lines, contextlib.suppress(ValueError):
        for line in lines:
            events.put(json.loads(line))
    events.put({"event": "end"})
