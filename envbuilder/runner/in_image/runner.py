"""Puts the hidden tests in place, has the language's driver run them, and prints the verdicts.

What the tests print is captured and indented, so that no line of theirs reads as a verdict.
"""

from __future__ import annotations

import base64
import json
import os
import re
import subprocess
import sys
import zlib
from contextlib import nullcontext
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import quote

from envbuilder.runner.in_image import apptainer, hidden, mock_llm
from envbuilder.runner.in_image.stopwatch import StallDetector

PREPARE = Path("/opt/project/prepare.sh")
READ_ONLY = (
    "error: no test ran, because this user cannot write to /testbed. Run as root in a writable"
    " container. Under Apptainer, use --writable --fakeroot on your own copy of the image."
)


def encode_id(name: str) -> str:
    """A test's id: its name with whitespace, control characters and `%` percent-encoded."""
    unsafe = r"[\s%\x00-\x1f\x7f-\x9f\ud800-\udfff]"
    return re.sub(unsafe, lambda found: quote(found[0], errors="surrogatepass"), name)


def print_verdicts(report: dict[str, Any], expected: list[str]) -> bool:
    """Print the log, then a line for each expected test. True if they all passed."""
    for line in report["log"].splitlines():
        print("|", re.sub(r">{5,}", ">>", line))
    passed = {name for name, test in report["tests"].items() if test["status"] == "passed"}
    for name in expected:
        print("PASSED" if name in passed else "FAILED", name)
    return passed.issuperset(expected)


def run_suites(driver: ModuleType, test_spec: dict[str, Any], here: Path) -> dict[str, Any]:
    """Only a suite that asks gets the stand-in: recorded tests expect the real addresses."""
    report: dict[str, Any] = {"tests": {}, "collection_errors": {}, "cases": {}, "log": ""}
    for served in (True, False):
        if suites := [suite for suite in test_spec["suites"] if suite["served"] == served]:
            with mock_llm.serving() if served else nullcontext():
                part = driver.run({**test_spec, "suites": suites}, here)
            report["log"] += part["log"]
            for section in ("loaded", "cut"):
                report.setdefault(section, []).extend(map(encode_id, part.get(section, [])))
            report["cases"].update(part.get("cases", {}))
            for section in ("tests", "collection_errors"):
                report[section].update({encode_id(name): v for name, v in part[section].items()})
    return report


def main(driver: ModuleType) -> int:
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    here = Path(sys.argv[0])
    if "--provider" in sys.argv:
        mock_llm.detach(driver.for_a_shell(here))
        return 0
    if not os.access(hidden.TESTBED, os.W_OK):
        print(READ_ONLY)
        return 1
    apptainer.leave_the_host_behind()
    test_spec = json.loads(zlib.decompress(base64.b64decode((here / "job").read_bytes())))
    if test_spec["test_patch"]:
        hidden.place_tests(test_spec, driver.STEERING, here / "index")
    if PREPARE.exists():
        subprocess.run(["bash", PREPARE], capture_output=True)
    stalls = StallDetector()
    report = run_suites(driver, test_spec, here)
    if "--json" in sys.argv:
        report["stalled"] = stalls.noticed_one()
        report["cpu_seconds"] = sum(os.times()[:4])
        print(json.dumps(report))
        return 0
    return 0 if print_verdicts(report, test_spec["only"] or list(report["tests"])) else 1
