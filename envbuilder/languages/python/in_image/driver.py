"""Runs pytest from outside, so that a test that hangs or crashes hides no other.

The plugin reports each step over a pipe. When a test overruns its limit or takes the process
down, it has failed, and a new process goes on with the tests that remain.
"""

from __future__ import annotations

import contextlib
import json
import os
import queue
import re
import signal
import subprocess
import threading
from collections import deque
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from envbuilder.languages.python.in_image import clock, configs, entry_points, naming
from envbuilder.languages.python.in_image.rebuild import rebuild_if_needed
from envbuilder.runner.in_image.hidden import TESTBED
from envbuilder.runner.in_image.stopwatch import TICK, Stopwatch
from envbuilder.runner.in_image.tail import Tail

PYTHON = "/opt/env/bin/python"
STEERING = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|(site|user)customize(\.py|/.*)|[^/]*\.pyc"
    r"|[^/]*\.(dist|egg)-info/.*)$"
)
MIN_LOAD_SECONDS = 60
LOG_CHUNKS = 200
_START = """import sys
sys.path[0] = sys.argv[1]
from envbuilder.languages.python.in_image import plugin
plugin.main()"""


class Session:
    def __init__(self, test_spec: dict[str, Any], here: Path) -> None:
        self.test_spec = test_spec
        self.here = here
        self.variables = {
            **os.environ,
            **clock.shifted_by(test_spec["clock_shift"], here),
            "PYTHONHASHSEED": str(test_spec["seed"]),
        }
        self.cases: dict[str, list[str]] = {}
        self.groups: list[str] = []
        self.cut: set[str] = set()
        self.tests: dict[str, Any] = {}
        self.collection_errors: dict[str, Any] = {}
        self.log: deque[bytes] = deque(maxlen=LOG_CHUNKS)

    def run_files(self, folder: str, files: list[str]) -> None:
        broke_off = True
        while broke_off:
            loaded, broke_off = self._run_once(folder, files)
        # One file's conftest, or its name, can keep the others from loading.
        for file in files if len(files) > 1 else []:
            problem = self.collection_errors.get(file, {}).get("message", "")
            if not loaded or "import file mismatch" in problem:
                self.collection_errors.pop(file, None)
                self.run_files(folder, [file])

    def _run_once(self, folder: str, files: list[str]) -> tuple[bool, bool]:
        """Whether pytest got through collection, and whether a test broke the run off."""
        loans = configs.lend(self.test_spec["configs"])
        process, events, output = self._start(folder, files, loans)
        stopwatch = Stopwatch(process.pid)
        limit = max(MIN_LOAD_SECONDS, 6 * self.test_spec["test_timeout"])
        loaded = False
        running = None
        since = 0.0
        while True:
            event = _next_event(events, stopwatch, deadline=since + limit)
            seconds = max(0, round(stopwatch.read() - since, 3))
            since = stopwatch.read()
            if event["event"] == "loaded":
                loaded = True
                limit = self.test_spec["test_timeout"]
                self.cases.update(event["cases"])
                self.groups += event["groups"]
            elif event["event"] == "collection_errors":
                self.collection_errors[event["file"]] = event["verdict"]
            elif event["event"] == "start":
                running = event["test"]
            elif event["event"] == "finish":
                if event["verdict"]:
                    self.tests[event["test"]] = {**event["verdict"], "seconds": seconds}
                else:
                    self.cut.add(event["test"].partition("::")[0])
                running = None
            else:
                break
        hung = event["event"] == "overrun"
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        status = process.wait()
        configs.give_back(loans)
        said = output.finish()
        self.log.append(said.encode())
        cause = f"no result within {limit:.0f} s" if hung else f"pytest ended with status {status}"
        kind = "hang" if hung else "exception"
        if running:
            self.log.append(f"\n{running}: {cause}\n".encode())
            verdict = {"status": "failed", "kind": kind, "message": cause, "seconds": seconds}
            self.tests[running] = verdict
        if not loaded:
            if not hung and ("ImportError" in said or "ModuleNotFoundError" in said):
                kind = "import"
            message = cause if hung else said[-4000:] or cause
            failure = {"status": "failed", "kind": kind, "message": message}
            self.collection_errors.update(dict.fromkeys(files, failure))
        return loaded, running is not None

    def _start(
        self, folder: str, files: list[str], loans: dict[str, str | None]
    ) -> tuple[subprocess.Popen[bytes], queue.Queue[Any], Tail]:
        reading, writing = os.pipe()
        only = self.test_spec["only"]
        order = {
            "pipe": writing,
            "files": files,
            "only": only and [unquote(name, errors="surrogatepass") for name in only],
            "touched": [unquote(name) for name in self.test_spec["touched"]],
            "done": self.tests,
            "budgets": self.test_spec["budgets"],
            "grouped": self.test_spec["grouped"],
            "manifests": [
                *entry_points.of_the_base(),
                *filter(None, self.test_spec["configs"].values()),
            ],
            "seed": self.test_spec["seed"],
            "per_file": self.test_spec["per_file"],
            "isolated": set(files) <= set(self.test_spec["written"]),
            "watched": self.test_spec["watched"],
            "loans": loans,
        }
        (self.here / "order.json").write_text(json.dumps(order))
        process = subprocess.Popen(
            [PYTHON, "-c", _START, self.here],
            cwd=TESTBED / folder,
            env=self.variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[writing],
            start_new_session=True,
        )
        os.close(writing)
        events: queue.Queue[Any] = queue.Queue()
        threading.Thread(target=_listen, args=(reading, events), daemon=True).start()
        assert process.stdout
        return process, events, Tail(process.stdout)


def _next_event(events: queue.Queue[Any], stopwatch: Stopwatch, deadline: float) -> Any:
    """Return the plugin's next event, or an `overrun` once the stopwatch passes the deadline."""
    while True:
        try:
            return events.get(timeout=TICK)
        except queue.Empty:
            if stopwatch.read() > deadline:
                return {"event": "overrun"}


def _listen(pipe: int, events: queue.Queue[Any]) -> None:
    with os.fdopen(pipe, "rb") as lines, contextlib.suppress(ValueError):
        for line in lines:
            events.put(json.loads(line))
    events.put({"event": "end"})


def for_a_shell(here: Path) -> dict[str, str]:
    """The variables with which a plain `pytest` has the provider's fixture."""
    path = os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), str(here)]))
    return {"PYTHONPATH": path, "PYTEST_PLUGINS": f"{__package__}.fixtures"}


def run(test_spec: dict[str, Any], here: Path) -> dict[str, Any]:
    entry_points.of_the_base()
    build_log = rebuild_if_needed(test_spec)
    if build_log is not None:
        failure = {"status": "failed", "kind": "compile", "message": build_log[-4000:]}
        collection_errors = {
            file: failure for suite in test_spec["suites"] for file in suite["files"]
        }
        return {"tests": {}, "collection_errors": collection_errors, "log": build_log}
    session = Session(test_spec, here)
    tried = []
    for suite in test_spec["suites"]:
        files = [file for file in suite["files"] if (TESTBED / file).is_file()]
        if files:
            session.run_files(suite["folder"], files)
        tried += files
    return {
        "tests": naming.with_groups(session.tests, session.groups),
        "cut": sorted(session.cut),
        "collection_errors": session.collection_errors,
        "loaded": [file for file in tried if file not in session.collection_errors],
        "cases": session.cases,
        "log": b"".join(session.log).decode(errors="replace"),
    }
