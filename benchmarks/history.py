"""Finding the fixes in a long history: `python -m benchmarks.history CLONE`."""

import os
from bisect import bisect_left
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from benchmarks.measure import Ratio, best_seconds, run, show
from bugquarry.git import git
from bugquarry.settings import Settings
from miners.sources import Scope, find
from verifier.queue.enqueue import enqueue_findings
from warehouse import queries


def main(clone: Path, commits: int = 10_000) -> None:
    """Time `mine --no-build` on a clone's first commits, less start-up, against `git log -p`."""

    def count(commit: str) -> int:
        return int(git(clone, "rev-list", "--count", commit))

    mainline = git(clone, "rev-list", "--first-parent", "--reverse", "HEAD").decode().split()
    position = bisect_left(mainline, commits, key=count)
    tip = mainline[min(position, len(mainline) - 1)]
    with TemporaryDirectory() as folder:
        cut = Path(folder, "cut.git")
        funnels = []
        git(Path(folder), "clone", "--quiet", "--bare", "--shared", str(clone.resolve()), cut.name)
        git(cut, "update-ref", "HEAD", tip)

        def ours() -> None:
            settings = Settings(home=Path(mkdtemp(dir=folder)))
            enqueue_findings(find([str(cut)], None, Scope(), settings), [], settings)
            funnels.append(queries.funnel(settings.home))

        def baseline() -> None:
            with Path(os.devnull).open("wb") as nowhere:
                git(cut, "log", "-p", stdout=nowhere)

        our_seconds, git_seconds = best_seconds(ours, baseline)
    outcomes = {str(outcome): number for outcome, number in funnels[0].outcomes.items()}
    show([Ratio(f"{count(tip):,} commits", our_seconds, git_seconds)], outcomes)


if __name__ == "__main__":
    run(main)
