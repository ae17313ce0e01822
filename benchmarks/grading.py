"""Grading gold patches: `python -m benchmarks.grading HOME --swebench PROGRAM`."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import BUGQUARRY, Ratio, cost_of, run, show


def main(
    home: Path, swebench: Path = Path(".tools/neighbours/bin/swebench"), workers: int = 2
) -> None:
    """Both commands whole, on the home's latest release. Its images must be present."""
    release = (home / "releases" / "latest").resolve(strict=True)
    with TemporaryDirectory() as folder:
        reports = Path(folder, "ours.json"), Path(folder, "gold.it.json")
        options = ("--fresh", "--workers", workers, "--home", home, "--out", reports[0])
        ours = cost_of([*BUGQUARRY, "grade", "--gold", "--release", release, *options])
        command = [swebench.absolute(), "eval", release, "--gold", "--run-id", "it", "-j", workers]
        theirs = cost_of(command, {"HF_HUB_OFFLINE": "1", "HF_HOME": folder}, folder)
        resolved = [json.loads(report.read_text())["resolved_instances"] for report in reports]
    facts = {"Resolved": f"{resolved[0]}, and {resolved[1]} by SWE-bench's harness"}
    show([Ratio("grade --gold", ours.seconds, theirs.seconds)], facts)


if __name__ == "__main__":
    run(main)
