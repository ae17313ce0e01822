"""What the speed benchmarks share: timing, and a table of ratios."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import typer

from bugquarry.errors import BugquarryError
from cli import output

BUGQUARRY = (sys.executable, "-m", "cli.main")
ROUNDS = 5
_LAUNCHER = """import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
seconds = time.perf_counter() - started
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss  # Bytes on macOS, else KiB.
print(seconds, peak / (1 << 20 if sys.platform == "darwin" else 1 << 10))
sys.exit(status)"""
"""Measures a command. A child's peak memory starts at its parent's, so the parent is tiny."""


class Cost(NamedTuple):
    """What one run of a command took."""

    seconds: float
    megabytes: float
    """The most memory that it held."""


class MachineCost(NamedTuple):
    """What the whole machine spent while a command ran, the container engine included."""

    seconds: float
    cpu_seconds: float


class Ratio(NamedTuple):
    """One row of a benchmark's table: our cost and the baseline's for the same work."""

    what: str
    ours: float
    baseline: float
    unit: str = "s"


def seconds_of(work: Callable[[], object]) -> float:
    """Call a function, and return how long it took."""
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def best_seconds(*contenders: Callable[[], object]) -> list[float]:
    """Return the best time of each. They take turns, so that a busy moment favours none."""
    times = [[seconds_of(work) for work in contenders] for _ in range(ROUNDS)]
    return [min(column) for column in zip(*times, strict=True)]


def cost_of(
    command: Sequence[object], variables: Mapping[str, str] = {}, folder: Path | str = "."
) -> Cost:
    """Run a command, which must succeed, and return its time and peak memory."""
    words = list(map(str, command))
    done = subprocess.run(
        [sys.executable, "-Sc", _LAUNCHER, *words],
        stdout=subprocess.PIPE,
        env=os.environ | dict(variables),
        cwd=folder,
    )
    if done.returncode:
        raise BugquarryError(f"{' '.join(words)} failed.")
    return Cost(*map(float, done.stdout.split()))


def machine_cpu_seconds() -> float:
    """Return how long all of a Linux machine's CPUs have been busy."""
    user, nice, system, _, _, irq, soft_irq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + soft_irq) / os.sysconf("SC_CLK_TCK")


def machine_cost_of(
    command: Sequence[object], variables: Mapping[str, str], folder: Path
) -> MachineCost:
    """Run a command, which must succeed, on an otherwise idle machine."""
    before = machine_cpu_seconds()
    seconds = cost_of(command, variables, folder).seconds
    return MachineCost(seconds, machine_cpu_seconds() - before)


def show(ratios: Sequence[Ratio], facts: Mapping[str, object] = {}) -> None:
    """Print a table of the ratios, and a line for each further fact."""
    rows = [
        (what, f"{ours:,.2f} {unit}", f"{baseline:,.2f} {unit}", f"{baseline / ours:.2f}")
        for what, ours, baseline, unit in ratios
    ]
    output.print_table(["work", "ours", "baseline", "baseline ÷ ours"], rows)
    for name, value in facts.items():
        output.say(f"{name}: {value}")


def run(main: Callable[..., None]) -> None:
    """Run a benchmark as a command, with errors as messages."""
    try:
        typer.run(main)
    except (BugquarryError, OSError) as error:
        output.print_message(str(error))
        sys.exit(getattr(error, "exit_status", 1))
