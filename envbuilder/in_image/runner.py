"""Puts the hidden tests in place, has the language's driver run them, and prints the verdicts.

What the tests print is captured and indented, so that no line of theirs reads as a verdict.
"""

from __future__ import annotations

import base64
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import zlib
from contextlib import nullcontext
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import quote

from envbuilder.in_image import provider

TESTBED = Path("/testbed")
PREPARE = Path("/opt/project/prepare.sh")


def encode_id(name: str) -> str:
    """A test's id: its name with whitespace, control characters and `%` percent-encoded."""
    unsafe = r"[\s%\x00-\x1f\x7f-\x9f\ud800-\udfff]"
    return re.sub(unsafe, lambda found: quote(found[0], errors="surrogatepass"), name)


def place_tests(job: dict[str, Any], index: Path) -> None:
    """Write the files of `test_patch` as it leaves the base, whatever stands there now.

    A file that is already right is left alone, so that nothing is compiled again for it.
    """

    def git(*arguments: str, stdin: bytes = b"") -> bytes:
        return subprocess.run(
            ["git", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", *arguments],
            input=stdin,
            stdout=subprocess.PIPE,
            cwd=TESTBED,
            env={**os.environ, "GIT_INDEX_FILE": str(index)},
            check=True,
        ).stdout

    git("read-tree", job["base_commit"])
    git("apply", "--cached", "--whitespace=nowarn", stdin=job["test_patch"].encode())
    fields = git("diff-index", "--cached", "--raw", "-z", job["base_commit"]).split(b"\0")
    wanted = b""
    for at in range(0, len(fields) - 1, 2):
        (_, mode, _, blob, status), name = fields[at].split(), os.fsdecode(fields[at + 1])
        path = TESTBED / name
        if name in job["grafts"] or (mode == b"100644" and _holds(path, blob.decode())):
            continue
        clear(path)
        wanted += b"" if status == b"D" else fields[at + 1] + b"\0"
    git("checkout-index", "--force", "-z", "--stdin", stdin=wanted)


def clear(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()


def _holds(path: Path, blob: str) -> bool:
    if not path.is_file() or path.resolve() != path or path.stat().st_mode & 0o100:
        return False
    data = path.read_bytes()
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest() == blob


def print_verdicts(report: dict[str, Any], expected: list[str]) -> bool:
    """Print the log, then a line for each expected test. True if they all passed."""
    for line in report["log"].splitlines():
        print("|", re.sub(r">{5,}", ">>", line))
    passed = {name for name, test in report["tests"].items() if test["status"] == "passed"}
    for name in expected:
        print("PASSED" if name in passed else "FAILED", name)
    return passed.issuperset(expected)


def run_suites(driver: ModuleType, job: dict[str, Any], here: Path) -> dict[str, Any]:
    """Only a suite that asks gets the stand-in: recorded tests expect the real addresses."""
    report: dict[str, Any] = {"tests": {}, "unloaded": {}, "log": ""}
    for served in (True, False):
        if suites := [suite for suite in job["suites"] if suite["served"] == served]:
            with provider.serving() if served else nullcontext():
                part = driver.run({**job, "suites": suites}, here)
            report["log"] += part["log"]
            for section in ("tests", "unloaded"):
                report[section].update({encode_id(name): v for name, v in part[section].items()})
    return report


def main(driver: ModuleType) -> int:
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    here = Path(sys.argv[0])
    if "--provider" in sys.argv:
        provider.detach(driver.for_a_shell(here))
        return 0
    job = json.loads(zlib.decompress(base64.b64decode((here / "job").read_bytes())))
    if job["test_patch"]:
        place_tests(job, here / "index")
    if PREPARE.exists():
        subprocess.run(["bash", PREPARE], capture_output=True)
    report = run_suites(driver, job, here)
    if "--json" in sys.argv:
        print(json.dumps(report))
        return 0
    return 0 if print_verdicts(report, job["only"] or list(report["tests"])) else 1
