"""From samples to rates, by group. Every task weighs the same."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean

from bugquarry.records import Record, WinSample
from evaluation.metrics import KS, Rate, pass_at, rate_of


class GroupScore(Record):
    """A model's rates on one group of tasks."""

    group: str
    tasks: int
    compiles: Rate
    within_lints: Rate
    """It compiles, with no more warnings than the threshold."""
    pass_at: dict[int, Rate]


def scores(samples: Sequence[WinSample], max_lints: int) -> list[GroupScore]:
    """Return the score of each group that has samples."""
    groups: dict[str, dict[str, list[WinSample]]] = {
        group: defaultdict(list) for group in ("single", "multi", "general")
    }
    for sample in samples:
        groups[sample.task_group][sample.task].append(sample)
    return [
        _score(group, list(by_task.values()), max_lints)
        for group, by_task in groups.items()
        if by_task
    ]


def _score(group: str, tasks: list[list[WinSample]], max_lints: int) -> GroupScore:
    def rate(holds: Callable[[WinSample], bool]) -> Rate:
        return rate_of([fmean(map(holds, samples)) for samples in tasks])

    fewest = min(map(len, tasks))
    tallies = [(len(samples), sum(sample.passed for sample in samples)) for samples in tasks]
    return GroupScore(
        group=group,
        tasks=len(tasks),
        compiles=rate(lambda sample: sample.compiles),
        within_lints=rate(lambda sample: sample.lints is not None and sample.lints <= max_lints),
        pass_at={
            k: rate_of([pass_at(k, *tally) for tally in tallies])
            for k in sorted({*KS, fewest})
            if k <= fewest
        },
    )
