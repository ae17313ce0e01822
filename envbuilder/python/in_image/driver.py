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
import time
from collections import deque
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from envbuilder.in_image.hidden import TESTBED
from envbuilder.in_image.tail import Tail
from envbuilder.python.in_image import configs
from envbuilder.python.in_image.rebuild import rebuild_if_needed

PYTHON = "/opt/env/bin/python"
STEERING = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|(site|user)customize(\.py|/.*)|[^/]*\.pyc"
    r"|[^/]*\.(dist|egg)-info/.*)$"
)
MIN_LOAD_SECONDS = 60
LOG_CHUNKS = 200
_START = """import sys
sys.path[0] = sys.argv[1]
from envbuilder.python.in_image import plugin
plugin.main()"""


class Session:
    def __init__(self, job: dict[str, Any], here: Path) -> None:
        self.job = job
        self.here = here
        self.budgets = dict(job["budgets"])
        self.tests: dict[str, Any] = {}
        self.unloaded: dict[str, Any] = {}
        self.log: deque[bytes] = deque(maxlen=LOG_CHUNKS)

    def run_files(self, folder: str, files: list[str]) -> None:
        broke_off = True
        while broke_off:
            loaded, broke_off = self._run_once(folder, files)
        # One file's conftest, or its name, can keep the others from loading.
        for file in files if len(files) > 1 else []:
            problem = self.unloaded.get(file, {}).get("message", "")
            if not loaded or "import file mismatch" in problem:
                self.unloaded.pop(file, None)
                self.run_files(folder, [file])

    def _run_once(self, folder: str, files: list[str]) -> tuple[bool, bool]:
        """Whether pytest got through collection, and whether a test broke the run off."""
        loans = configs.lend(self.job["configs"])
        process, events, output = self._start(folder, files, loans)
        limit = self.job["test_timeout"]
        loaded, hung, running, since = False, False, None, time.monotonic()
        try:
            while True:
                wait = limit if loaded else max(MIN_LOAD_SECONDS, 6 * limit)
                event = events.get(timeout=wait)
                if event["event"] == "end":
                    break
                if event["event"] == "loaded":
                    loaded = True
                elif event["event"] == "unloaded":
                    self.unloaded[event["file"]] = event["verdict"]
                elif event["event"] == "start":
                    running, since = event["test"], time.monotonic()
                elif event["event"] == "finish":
                    self._record(event["test"], event["verdict"], since)
                    running = None
        except queue.Empty:
            hung = True
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        status = process.wait()
        configs.give_back(loans)
        said = output.finish()
        self.log.append(said.encode())
        cause = f"no result within {wait:.0f} s" if hung else f"pytest ended with status {status}"
        kind = "hang" if hung else "exception"
        if running:
            self.log.append(f"\n{running}: {cause}\n".encode())
            self._record(running, {"status": "failed", "kind": kind, "message": cause}, since)
        if not loaded:
            if not hung and ("ImportError" in said or "ModuleNotFoundError" in said):
                kind = "import"
            message = cause if hung else said[-4000:] or cause
            failure = {"status": "failed", "kind": kind, "message": message}
            self.unloaded.update(dict.fromkeys(files, failure))
        return loaded, running is not None

    def _record(self, test: str, verdict: dict[str, Any] | None, since: float) -> None:
        if verdict is None:
            return
        seconds = time.monotonic() - since
        self.tests[test] = {**verdict, "seconds": round(seconds, 3)}
        file = test.split("::")[0]
        if file in self.budgets:
            self.budgets[file] -= seconds

    def _start(
        self, folder: str, files: list[str], loans: dict[str, str | None]
    ) -> tuple[subprocess.Popen[bytes], queue.Queue[Any], Tail]:
        reading, writing = os.pipe()
        only = self.job["only"]
        order = {
            "pipe": writing,
            "files": files,
            "only": only and [unquote(name, errors="surrogatepass") for name in only],
            "touched": [unquote(name) for name in self.job["touched"]],
            "done": list(self.tests),
            "budgets": self.budgets,
            "per_file": self.job["per_file"],
            "isolated": set(files) <= set(self.job["written"]),
            "watched": self.job["watched"],
            "loans": loans,
        }
        (self.here / "order.json").write_text(json.dumps(order))
        process = subprocess.Popen(
            [PYTHON, "-c", _START, self.here],
            cwd=TESTBED / folder,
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


def _listen(pipe: int, events: queue.Queue[Any]) -> None:
    with os.fdopen(pipe, "rb") as lines, contextlib.suppress(ValueError):
        for line in lines:
            events.put(json.loads(line))
    events.put({"event": "end"})


def for_a_shell(here: Path) -> dict[str, str]:
    """The variables with which a plain `pytest` has the provider's fixture."""
    path = os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), str(here)]))
    return {"PYTHONPATH": path, "PYTEST_PLUGINS": f"{__package__}.fixtures"}


def run(job: dict[str, Any], here: Path) -> dict[str, Any]:
    build_log = rebuild_if_needed(job)
    if build_log is not None:
        failure = {"status": "failed", "kind": "compile", "message": build_log[-4000:]}
        unloaded = {file: failure for suite in job["suites"] for file in suite["files"]}
        return {"tests": {}, "unloaded": unloaded, "log": build_log}
    session = Session(job, here)
    for suite in job["suites"]:
        files = [file for file in suite["files"] if (TESTBED / file).is_file()]
        if files:
            session.run_files(suite["folder"], files)
    log = b"".join(session.log).decode(errors="replace")
    return {"tests": session.tests, "unloaded": session.unloaded, "log": log}
