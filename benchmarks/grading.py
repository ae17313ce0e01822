"""Grading gold patches: `python -m benchmarks.grading HOME --swebench PROGRAM`."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import BUGQUARRY, Ratio, cost_of, run, show


def main(
    home: Path, swebench: Path = Path(".tools/neighbours/bin/swebench"), workers: int = 2
) -> None:
    """Time `grade --gold` and SWE-bench's harness on the home's latest release.

    The release's images must be present.
    """
    release = (home / "releases" / "latest").resolve(strict=True)
    with TemporaryDirectory() as folder:
        our_report = Path(folder, "ours.json")
        options = ("--fresh", "--workers", workers, "--home", home, "--out", our_report)
        ours = cost_of([*BUGQUARRY, "grade", "--gold", "--release", release, *options])
        command = [swebench.absolute(), "eval", release, "--gold", "--run-id", "run", "-j", workers]
        theirs = cost_of(command, {"HF_HUB_OFFLINE": "1", "HF_HOME": folder}, folder)
        their_report = Path(folder, "gold.run.json")
        resolved = f"{_resolved(our_report)}, and {_resolved(their_report)} by SWE-bench's harness"
    show([Ratio("grade --gold", ours.seconds, theirs.seconds)], {"Resolved": resolved})


def _resolved(report: Path) -> int:
    return int(json.loads(report.read_text())["resolved_instances"])


if __name__ == "__main__":
    run(main)
