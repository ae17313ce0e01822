"""Recording a long pairs file: `python -m benchmarks.pairs CLONE`."""

import json
import os
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import BUGQUARRY, cost_of, run
from bugquarry.errors import InputError
from cli import output
from miners.commits import read_commits
from warehouse import queries


def main(clone: Path, rows: int = 50_000) -> None:
    """Time `mine --pairs FILE --no-build` on a new home, and then again.

    The rows are the clone's own changes. Where it has too few, they recur under other names.
    """
    commits = [each for each in read_commits(clone, ["HEAD"]) if each.parents]
    if not commits:
        raise InputError(f"{clone} has no changes. Name a clone with some history.")
    with TemporaryDirectory() as folder:
        file = Path(folder, "pairs.jsonl")
        home = Path(folder, "home")
        with file.open("w", encoding="utf-8") as lines:
            for number, commit in enumerate(islice(cycle(commits), rows)):
                row = {
                    "repo": f"listed/copy{number // len(commits)}",
                    "pull_number": number + 1,
                    "base_commit": commit.parents[0],
                    "fix_commit": commit.sha,
                }
                print(json.dumps(row), file=lines)
        mine = ("mine", "--pairs", file, "--no-build", "--clone-url", clone.resolve())
        table = [(name, *_timed([*mine, "--home", home])) for name in ("first", "second")]
        outcomes = queries.funnel(home).outcomes
    output.print_table(["run", "seconds", "CPU seconds", "peak MB"], table)
    output.say(", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items()))


def _timed(arguments: list[object]) -> list[str]:
    """Run Bugquarry, and return its seconds, its CPU seconds with git's, and its peak memory."""
    before = _cpu_seconds()
    cost = cost_of([*BUGQUARRY, *arguments])
    return [f"{value:,.0f}" for value in (cost.seconds, _cpu_seconds() - before, cost.megabytes)]


def _cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


if __name__ == "__main__":
    run(main)
