"""From grades to rates over the chosen tasks. Each weighs the same, whatever its samples."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from statistics import NormalDist, fmean

from bugquarry.records import Grade, Record
from evaluation.compile_errors import group_of
from evaluation.facts import TaskFacts
from evaluation.runs import days_open
from evaluation.samples import Results, Sample, samples_by_task
from judges.judge import RULES

GOLD = "gold"
"""The name under which the real fixes are graded."""
KS = (1, 2, 3, 5, 10, 20, 50, 100)
PATCH_SIZES = {5: "1 to 5", 20: "6 to 20", 50: "21 to 50", 150: "51 to 150", math.inf: "over 150"}
ISSUE_AGES = {1: "a day", 7: "a week", 30: "a month", 365: "a year", math.inf: "longer"}
_Z = NormalDist().inv_cdf(0.975)


class Rate(Record):
    """A share of tasks, with its 95% interval."""

    value: float
    low: float
    high: float
    tasks: int

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.low:.0%} to {self.high:.0%})"


class Score(Record):
    """docs/grading.md explains each of these."""

    model: str
    runs: int
    tasks: int | None = None
    submitted: int | None = None
    """Both are None only in a study that was saved before they were counted."""
    errors: int
    solved: float
    pass_at: dict[int, Rate]
    correctly_resolved: Rate | None
    judged_by: list[str]
    undecided: int
    file_localisation: Rate | None
    function_localisation: Rate | None
    cost_usd: float | None
    tokens: float | None
    compile_errors: dict[str, int]
    breakdowns: dict[str, dict[str, Rate]]


def pass_at(k: int, samples: int, passed: int) -> float:
    """The chance that k of the samples, drawn without putting back, hold one that passed."""
    return 1 - math.comb(samples - passed, k) / math.comb(samples, k)


def rate_of(shares: Sequence[float]) -> Rate:
    """Wilson's interval. Shares between 0 and 1 vary less than it assumes, so it errs wide."""
    n, p = len(shares), fmean(shares)
    middle, scale = p + _Z**2 / (2 * n), 1 + _Z**2 / n
    reach = _Z * math.sqrt(p * (1 - p) / n + _Z**2 / (4 * n * n))
    low, high = max(0, (middle - reach) / scale), min(1, (middle + reach) / scale)
    return Rate(value=round(p, 4), low=round(low, 4), high=round(high, 4), tasks=n)


def bucket(value: float, limits: dict[float, str]) -> tuple[float, str]:
    return next((limit, name) for limit, name in limits.items() if value <= limit)


def _issue_age(task: TaskFacts) -> tuple[float, str] | None:
    days = days_open(task.issue_opened_at, task.merged_at)
    return None if days is None else bucket(days, ISSUE_AGES)


_Group = Callable[[TaskFacts], tuple[float, str] | None]
"""Gives the rank and the name of the group that a task falls in, if there is one."""
_DIMENSIONS: dict[str, _Group] = {
    "track": lambda task: (0, task.track),
    "category": lambda task: (0, task.category) if task.category else None,
    "patch_lines": lambda task: bucket(task.patch_lines, PATCH_SIZES),
    "issue_age": _issue_age,
    "merge_month": lambda task: (0, f"{task.merged_at:%Y-%m}"),
}


def leaderboard(results: Results, tasks: Sequence[TaskFacts]) -> list[Score]:
    """Return the score of each agent that has a verdict, ranked by the tasks that it solves."""
    models = {grade.model for grade in results.grades if grade.status != "error"} - {GOLD}
    scores = [score(results.of_models({model}), tasks) for model in models]
    return sorted(scores, key=lambda each: (-each.solved, each.model))


def control(results: Results, tasks: Sequence[TaskFacts]) -> Score | None:
    """Return the real fixes' score. It checks the machine, so it is over the tasks that ran."""
    gold = results.of_models({GOLD})
    checked = {grade.instance_id for grade in gold.grades if grade.status != "error"}
    if not checked:
        return None
    return score(gold, [task for task in tasks if task.instance_id in checked])


def score(results: Results, tasks: Sequence[TaskFacts]) -> Score:
    """Return one model's score on the chosen tasks.

    A task that it did not submit counts against it. Our own failures count neither way.
    """
    ids = {task.instance_id for task in tasks}
    results = results.on_tasks(ids)
    submitted = results.submitted()
    samples = samples_by_task(ids, results)
    grades = [grade for grade in results.grades if grade.status != "error"]
    judges = {grade.judged_by for grade in grades if _resolved(grade)}
    correct = _rate(samples.values(), lambda grade: bool(grade.equivalent))
    # Whether the real fix changes a function is known only once a patch has applied.
    no_function = {
        g.instance_id for g in grades if g.file_recall is not None and g.function_recall is None
    }
    with_functions = [each for task, each in samples.items() if task not in no_function]
    costs = [grade.cost_usd for grade in grades if grade.cost_usd is not None]
    tokens = [(g.input_tokens or 0) + (g.output_tokens or 0) for g in grades]
    groups = Counter(name for g in grades for name in set(map(group_of, g.compile_errors)))
    return Score(
        model=", ".join(sorted({model for model, _ in submitted})),
        runs=len({run for _, run in submitted}),
        tasks=len(ids),
        submitted=len(set().union(*submitted.values())),
        errors=sum(map(len, submitted.values())) - len(grades),
        solved=round(sum(_share(each, _resolved) for each in samples.values()), 2),
        pass_at=_pass_rates(samples.values()),
        correctly_resolved=None if None in judges else correct,
        judged_by=sorted(judge for judge in judges if judge and judge != RULES),
        undecided=sum(bool(g.judged_by) and g.equivalent is None for g in grades),
        file_localisation=_rate(samples.values(), lambda grade: grade.file_recall == 1),
        function_localisation=_rate(with_functions, lambda grade: grade.function_recall == 1),
        cost_usd=round(fmean(costs), 4) if costs else None,
        tokens=round(fmean(filter(None, tokens))) if any(tokens) else None,
        compile_errors=dict(sorted(groups.items(), key=lambda each: (-each[1], each[0]))),
        breakdowns={name: _breakdown(tasks, samples, by) for name, by in _DIMENSIONS.items()},
    )


def _resolved(grade: Grade) -> bool:
    return grade.status == "resolved"


def _count(samples: list[Sample], holds: Callable[[Grade], bool]) -> int:
    return sum(sample is not None and holds(sample) for sample in samples)


def _share(samples: list[Sample], holds: Callable[[Grade], bool]) -> float:
    return _count(samples, holds) / len(samples)


def _rate(tasks: Collection[list[Sample]], holds: Callable[[Grade], bool]) -> Rate | None:
    return rate_of([_share(samples, holds) for samples in tasks]) if tasks else None


def _pass_rates(tasks: Collection[list[Sample]]) -> dict[int, Rate]:
    """Return pass@k up to the most samples of any task. One with fewer counts with all it has."""
    tallies = [(len(samples), _count(samples, _resolved)) for samples in tasks]
    most = max(map(len, tasks), default=0)
    return {
        k: rate_of([pass_at(min(k, n), n, passed) for n, passed in tallies])
        for k in KS
        if k <= most
    }


def _breakdown(
    tasks: Sequence[TaskFacts], samples: dict[str, list[Sample]], by: _Group
) -> dict[str, Rate]:
    shares = defaultdict(list)
    for task in tasks:
        group = by(task)
        if group and task.instance_id in samples:
            shares[group].append(_share(samples[task.instance_id], _resolved))
    return {name: rate_of(shares[rank, name]) for rank, name in sorted(shares)}
