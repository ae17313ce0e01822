"""Having Cargo build one target, and running its tests one process each.

So a test that aborts or hangs hides no other.
"""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from envbuilder.languages.rust.in_image import doctests
from envbuilder.languages.rust.in_image.processes import Ending, run_process
from envbuilder.runner.in_image import mock_llm

Verdict = dict[str, Any]
MAX_MESSAGE = 1500
# Cargo takes this for a target runner, and so tells it how the tests' program is to be started.
_RECORDER = """#!/usr/bin/python3 -I
import json, os, sys
with open(sys.argv[0] + ".json", "w") as file:
    json.dump([sys.argv[1], os.getcwd(), dict(os.environ)], file)
"""
_COMPILER_FAILED = re.compile(r"(?i)could not compile|failed to run custom build command")


class Unloaded(Exception):
    """A target gave no tests."""

    def __init__(self, ending: Ending) -> None:
        at = max(0, ending.output.find("error"))
        message = ending.output[at : at + 3000] + ending.output[at + 3000 :][-2000:]
        # Where Cargo cannot even plan the build, the code has not been shown to fail.
        status = "failed" if _COMPILER_FAILED.search(ending.output) else "skipped"
        self.verdict = {"status": status, "kind": "compile", "message": message}


class Program:
    """A target's unit or integration tests."""

    joint = "::"
    """What follows a name in the ids below it."""
    weight = 0.1
    """What a test takes from the budget. A compiled test starts far sooner than a Python one."""
    runs_unasked = True
    """Whether tests that have nothing to do with the fix may use up the budget."""

    def __init__(self, cargo: list[str], folder: Path, here: Path, limit: float) -> None:
        self.limit = limit
        self.results = here / "results"
        recorder, record = here / "recorder", here / "recorder.json"
        recorder.write_text(_RECORDER)
        recorder.chmod(0o755)
        record.unlink(missing_ok=True)
        host = f"{os.uname().machine}_unknown_linux_gnu".upper()
        hook = f"CARGO_TARGET_{host}_RUNNER"
        built = run_process(cargo, folder, os.environ | {hook: str(recorder)})
        if not record.exists():
            raise Unloaded(built)
        self.program, self.folder, self.variables = json.loads(record.read_text())
        del self.variables[hook]
        listing = self._start("--list").output
        self.names: list[str] = re.findall(r"(?m)^(.+): test$", listing)
        self._listed_as = {name: name for name in self.names}

    def rename(self, listed_as: Mapping[str, str]) -> None:
        """Offer only these tests, each of which the program lists under the name given for it."""
        listed = set(self.names)
        self._listed_as = {name: new for name, new in listed_as.items() if new in listed}
        self.names = sorted(self._listed_as)

    def run(self, name: str) -> Verdict:
        """The result comes from the test harness's own file, never from what a test prints."""
        self.results.write_text("")
        mock_llm.reset()
        listed = self._listed_as[name]
        ending = self._start("--exact", listed, "--nocapture", "--logfile", str(self.results))
        said = self.results.read_text(errors="replace")
        said = said.partition("... ")[2] if said.lstrip().startswith("running ") else said
        return _verdict(ending, said.startswith("ok"), said.startswith("ignored"))

    def _start(self, *arguments: str) -> Ending:
        return run_process([self.program, *arguments], self.folder, self.variables, self.limit)


class Docs:
    """A library's doctests. rustdoc captures what they print, and reports for them."""

    joint = "["
    weight = 5.0  # Each one is compiled and linked, which takes about a second.
    runs_unasked = False

    def __init__(self, cargo: list[str], folder: Path, limit: float) -> None:
        self.cargo = [*cargo, "--"]
        self.folder = folder
        self.limit = limit
        listing = run_process([*self.cargo, "--list"], folder, os.environ)
        if listing.status != 0:
            raise Unloaded(listing)
        self.doctests = doctests.read_listing(listing.output, folder)
        self.listed = list(self.doctests.values())
        self.names = list(self.doctests)

    def add(self, named: Mapping[str, doctests.Doctest]) -> None:
        """Have these names stand for these of the listed doctests."""
        self.doctests.update(named)
        self.names = list(self.doctests)

    def run(self, name: str) -> Verdict:
        selection = doctests.filter_for(self.doctests[name], self.listed)
        ending = run_process([*self.cargo, *selection], self.folder, os.environ, self.limit)
        passed = bool(re.search(r"(?m)^test result: ok\. [1-9]", ending.output))
        return _verdict(ending, passed, skipped=not passed)


def _verdict(ending: Ending, passed: bool, skipped: bool) -> Verdict:
    seconds = round(ending.seconds, 3)
    if ending.status == 0 and (passed or skipped):
        message = "" if passed else "it is marked ignore"
        return {"status": "passed" if passed else "skipped", "message": message, "seconds": seconds}
    text = re.split(r"\n(?:note: [Rr]un with `RUST_BACKTRACE|test result: )", ending.output)[0]
    message = text.strip()[-MAX_MESSAGE:] or f"it ended with status {ending.status}"
    if ending.status is None:
        kind, message = "hang", f"no result within {ending.seconds:.0f} s"
    elif re.search(r"(?m)^error\[E\d+\]|Couldn't compile the test", ending.output):
        kind = "compile"
    else:
        kind = "assertion" if re.search(r"assertion|did not panic", ending.output) else "exception"
    return {"status": "failed", "kind": kind, "message": message, "seconds": seconds}
