"""Partial credit for a patch. Harbor tasks run this file alone, on the output of `eval_script`."""

import json
import sys
from collections.abc import Container, Sequence
from pathlib import Path


def graded_reward(
    fail_to_pass: Sequence[str], pass_to_pass: Sequence[str], passed: Container[str]
) -> float:
    """Return the fixed tests as a share of those that were to be fixed or that the patch breaks.

    It is 1 only for a patch that resolves the task, and 0 for one that fixes no test.
    """
    fixed = sum(test in passed for test in fail_to_pass)
    broken = sum(test not in passed for test in pass_to_pass)
    return fixed / (len(fail_to_pass) + broken)


def _main() -> None:
    tests = json.loads(Path(sys.argv[1]).read_bytes())
    lines = sys.stdin.buffer.read().decode(errors="replace").split("\n")
    passed = {line.removeprefix("PASSED ") for line in lines if line.startswith("PASSED ")}
    print(graded_reward(tests["FAIL_TO_PASS"], tests["PASS_TO_PASS"], passed))


if __name__ == "__main__":
    _main()
