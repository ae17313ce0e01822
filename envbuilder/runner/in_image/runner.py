"""Puts the hidden tests in place, has the language's driver run them, and prints the results.

What the tests print is captured and indented, so that no line of theirs reads as a result.
"""

from __future__ import annotations

import base64
import json
import os
import re
import subprocess
import sys
import zlib
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType
from typing import Any

from envbuilder.runner.in_image import apptainer, hidden, hosts, services
from envbuilder.runner.in_image.ids import encode_id
from envbuilder.runner.in_image.mock_llm import server as mock_server
from envbuilder.runner.in_image.stopwatch import StallDetector

SPEC_FILE = "job"
"""The file that holds the test spec. Stored scripts are searched for this name."""
PREPARE = Path("/opt/project/prepare.sh")
READ_ONLY = (
    "error: no test ran, because this user cannot write to /testbed. Run as root in a writable"
    " container. Under Apptainer, use --writable --fakeroot on your own copy of the image."
)


def print_results(report: dict[str, Any], expected: list[str]) -> bool:
    """Print the log, then a line for each expected test, and return whether they all passed."""
    for line in report["log"].splitlines():
        print("|", re.sub(r">{5,}", ">>", line))
    passed = {name for name, test in report["tests"].items() if test["status"] == "passed"}
    for name in expected:
        print("PASSED" if name in passed else "FAILED", name)
    return passed.issuperset(expected)


def run(driver: ModuleType, test_spec: dict[str, Any], here: Path) -> dict[str, Any]:
    """Put the hidden tests into the checkout, run them, and return the test report."""
    if test_spec["test_patch"]:
        hidden.place_tests(test_spec, driver.STEERING, here / "index")
    if PREPARE.exists():
        subprocess.run(["bash", PREPARE], capture_output=True)
    with hosts.known(test_spec), services.running():
        stalls = StallDetector()
        report = run_suites(driver, test_spec, here)
        report["stalled"] = stalls.has_stalled()
    report["cpu_seconds"] = sum(os.times()[:4])
    return report


def run_suites(driver: ModuleType, test_spec: dict[str, Any], here: Path) -> dict[str, Any]:
    """Have the driver run every suite, and return one report of them all.

    Only a suite that asks gets the mock model server: recorded tests expect the real addresses.
    """
    report: dict[str, Any] = {
        "tests": {},
        "collection_errors": {},
        "cases": {},
        "loaded": [],
        "cut": [],
        "imported": [],
        "log": "",
    }
    served = [suite for suite in test_spec["suites"] if suite["served"]]
    others = [suite for suite in test_spec["suites"] if not suite["served"]]
    if served:
        with mock_server.serving():
            _add_to_report(report, driver.run({**test_spec, "suites": served}, here))
    if others:
        _add_to_report(report, driver.run({**test_spec, "suites": others}, here))
    return report


def _add_to_report(report: dict[str, Any], part: dict[str, Any]) -> None:
    """Add what a driver returned to the report, with its names encoded as ids."""
    report["log"] += part["log"]
    report["cases"].update(part.get("cases", {}))
    report["imported"] += part.get("imported", [])
    for section in ("loaded", "cut"):
        report[section] += [encode_id(name) for name in part.get(section, [])]
    for section in ("tests", "collection_errors"):
        for name, result in part[section].items():
            report[section][encode_id(name)] = result


def main(driver: ModuleType) -> int:
    """Run the tests, and return the exit status.

    `--json` prints the report, and `--provider` only starts the services and the mock model server.
    """
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    here = Path(sys.argv[0])
    if "--provider" in sys.argv:
        hosts.add(hosts.entries({"hosts": None}))
        services.start(ExitStack())
        mock_server.detach(driver.for_a_shell(here))
        return 0
    if not os.access(hidden.TESTBED, os.W_OK):
        print(READ_ONLY)
        return 1
    apptainer.drop_host_environment()
    packed = (here / SPEC_FILE).read_bytes()
    test_spec = json.loads(zlib.decompress(base64.b64decode(packed)))
    report = run(driver, test_spec, here)
    if "--json" in sys.argv:
        print(json.dumps(report))
        return 0
    all_passed = print_results(report, test_spec["only"] or list(report["tests"]))
    return 0 if all_passed else 1
