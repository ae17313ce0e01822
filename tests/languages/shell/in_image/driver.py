"""Runs each `it_*` function in a shell of its own. This file travels inside the `eval_script`."""

import re
import subprocess
import time

from envbuilder.runner.in_image.hidden import TESTBED
from envbuilder.runner.in_image.ids import encode_id

STEERING = re.compile(r"^\.specrc$")
"""A project's `.specrc` is read before each test, so no patch may change it."""
_SCRIPT = 'if [ -f .specrc ]; then . ./.specrc; fi; . "./$1"; "$2"'


def run(test_spec, scratch):
    tests = {}
    for suite in test_spec["suites"]:
        for file in suite["files"]:
            for function in re.findall(r"(?m)^(it_\w+)\(\)", (TESTBED / file).read_text()):
                name = f"{file}::{function}"
                if _is_wanted(file, name, test_spec["only"]):
                    tests[name] = _run_test(file, function, test_spec["test_timeout"])
    log = "\n".join(f"{name}: {result['status']}" for name, result in tests.items())
    return {"tests": tests, "collection_errors": {}, "log": log}


def for_a_shell(scratch):
    return {}


def _is_wanted(file, name, only):
    return only is None or encode_id(name) in only or encode_id(file) in only


def _run_test(file, function, timeout):
    command = ["sh", "-ec", _SCRIPT, "sh", file, function]
    started = time.monotonic()
    try:
        done = subprocess.run(command, cwd=TESTBED, capture_output=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        return {"status": "failed", "kind": "hang", "seconds": timeout}
    seconds = time.monotonic() - started
    if done.returncode == 0:
        return {"status": "passed", "seconds": seconds}
    message = done.stderr.decode(errors="replace")
    return {"status": "failed", "kind": "assertion", "message": message, "seconds": seconds}
