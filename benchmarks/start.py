"""How soon the light commands answer: `python -m benchmarks.start HOME`."""

import sys
from pathlib import Path

from benchmarks.measure import BUGQUARRY, Ratio, cost_of, run, show


def main(home: Path) -> None:
    """The baseline is importing Prefect."""
    commands = (
        [*BUGQUARRY, "--help"],
        [*BUGQUARRY, "status", "--home", home],
        [sys.executable, "-c", "import prefect"],
    )
    rounds = [[cost_of(command).seconds for command in commands] for _ in range(9)]
    helping, status, prefect = map(min, zip(*rounds, strict=True))
    show([Ratio("--help", helping, prefect), Ratio("status", status, prefect)])


if __name__ == "__main__":
    run(main)
