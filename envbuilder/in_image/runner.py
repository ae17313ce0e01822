"""Puts the hidden tests in place, has the language's driver run them, and prints the verdicts.

What the tests print is captured and indented, so that no line of theirs reads as a verdict.
"""

from __future__ import annotations

import base64
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import zlib
from pathlib import Path
from typing import Any
from urllib.parse import quote

TESTBED = Path("/testbed")
PREPARE = Path("/opt/project/prepare.sh")


def encode_id(name: str) -> str:
    """A test's id: its name with whitespace, control characters and `%` percent-encoded."""
    unsafe = r"[\s%\x00-\x1f\x7f-\x9f\ud800-\udfff]"
    return re.sub(unsafe, lambda found: quote(found[0], errors="surrogatepass"), name)


def place_tests(base_commit: str, test_patch: str, index: Path) -> None:
    """Write the files of `test_patch` as it leaves the base, whatever stands there now."""

    def git(*arguments: str, stdin: bytes = b"") -> bytes:
        return subprocess.run(
            ["git", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", *arguments],
            input=stdin,
            stdout=subprocess.PIPE,
            cwd=TESTBED,
            env={**os.environ, "GIT_INDEX_FILE": str(index)},
            check=True,
        ).stdout

    git("read-tree", base_commit)
    git("apply", "--cached", "--whitespace=nowarn", stdin=test_patch.encode())
    fields = git("diff-index", "--cached", "--name-status", "-z", base_commit).split(b"\0")
    changes = [(fields[at], fields[at + 1]) for at in range(0, len(fields) - 1, 2)]
    for _, name in changes:
        path = TESTBED / os.fsdecode(name)
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif os.path.lexists(path):
            path.unlink()
    kept = b"".join(name + b"\0" for status, name in changes if status != b"D")
    git("checkout-index", "--force", "-z", "--stdin", stdin=kept)


def print_verdicts(report: dict[str, Any], expected: list[str]) -> bool:
    """Print the log, then a line for each expected test. True if they all passed."""
    for line in report["log"].splitlines():
        print("|", re.sub(r">{5,}", ">>", line))
    passed = {name for name, test in report["tests"].items() if test["status"] == "passed"}
    for name in expected:
        print("PASSED" if name in passed else "FAILED", name)
    return passed.issuperset(expected)


def main() -> int:
    here = Path(__file__).parent
    job = json.loads(zlib.decompress(base64.b64decode((here / "job").read_bytes())))
    if job["test_patch"]:
        place_tests(job["base_commit"], job["test_patch"], here / "index")
    if PREPARE.exists():
        subprocess.run(["bash", PREPARE], capture_output=True)
    report = runpy.run_path(str(here / "driver.py"))["run"](job, here)
    for section in ("tests", "unloaded"):
        report[section] = {encode_id(name): value for name, value in report[section].items()}
    if "--json" in sys.argv:
        print(json.dumps(report))
        return 0
    return 0 if print_verdicts(report, job["only"] or list(report["tests"])) else 1


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    sys.exit(main())
