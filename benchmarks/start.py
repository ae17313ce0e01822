"""How soon the light commands answer: `python -m benchmarks.start HOME`."""

import sys
from pathlib import Path

from benchmarks.measure import BUGQUARRY, Ratio, cost_of, run, show

_ROUNDS = 9


def main(home: Path) -> None:
    """Time `--help` and `status` against importing Prefect. The best round of each counts."""
    commands: dict[str, list[object]] = {
        "--help": [*BUGQUARRY, "--help"],
        "status": [*BUGQUARRY, "status", "--home", home],
        "baseline": [sys.executable, "-c", "import prefect"],
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(_ROUNDS):
        for name, command in commands.items():
            times[name].append(cost_of(command).seconds)
    baseline = min(times.pop("baseline"))
    show([Ratio(name, min(seconds), baseline) for name, seconds in times.items()])


if __name__ == "__main__":
    run(main)
