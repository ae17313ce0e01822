"""Scores: rates over the chosen tasks, each of which weighs the same whatever its samples."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from statistics import NormalDist, fmean
from typing import NamedTuple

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
    """One agent's metrics. docs/grading.md explains each."""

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
    """Return the chance that k of the samples, drawn without replacement, hold one that passed."""
    return 1 - math.comb(samples - passed, k) / math.comb(samples, k)


def rate_of(shares: Sequence[float]) -> Rate:
    """Return the mean of each task's share, with Wilson's interval.

    Shares between 0 and 1 vary less than the interval assumes, so it errs on the wide side.
    """
    n = len(shares)
    p = fmean(shares)
    middle = p + _Z**2 / (2 * n)
    margin = _Z * math.sqrt(p * (1 - p) / n + _Z**2 / (4 * n * n))
    scale = 1 + _Z**2 / n
    low = max(0, (middle - margin) / scale)
    high = min(1, (middle + margin) / scale)
    return Rate(value=round(p, 4), low=round(low, 4), high=round(high, 4), tasks=n)


class Bucket(NamedTuple):
    """A group of tasks in a breakdown. Groups are sorted by rank, and then by name."""

    rank: float
    name: str


def bucket_of(value: float, limits: Mapping[float, str]) -> Bucket:
    """Return the first bucket whose upper limit the value does not exceed."""
    return next(Bucket(limit, name) for limit, name in limits.items() if value <= limit)


def _category(task: TaskFacts) -> Bucket | None:
    if not task.category:
        return None
    return Bucket(0, task.category)


def _issue_age(task: TaskFacts) -> Bucket | None:
    days = days_open(task.issue_opened_at, task.merged_at)
    if days is None:
        return None
    return bucket_of(days, ISSUE_AGES)


_Grouping = Callable[[TaskFacts], Bucket | None]
_BREAKDOWNS: dict[str, _Grouping] = {
    "track": lambda task: Bucket(0, task.track),
    "category": _category,
    "patch_lines": lambda task: bucket_of(task.patch_lines, PATCH_SIZES),
    "issue_age": _issue_age,
    "merge_month": lambda task: Bucket(0, f"{task.merged_at:%Y-%m}"),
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
    correctly_resolved = None
    if None not in judges:
        correctly_resolved = _rate(samples.values(), lambda grade: bool(grade.equivalent))
    return Score(
        model=", ".join(sorted({model for model, _ in submitted})),
        runs=len({run for _, run in submitted}),
        tasks=len(ids),
        submitted=len(set().union(*submitted.values())),
        errors=sum(map(len, submitted.values())) - len(grades),
        solved=round(sum(_share(each, _resolved) for each in samples.values()), 2),
        pass_at=_pass_rates(samples.values()),
        correctly_resolved=correctly_resolved,
        judged_by=sorted(judge for judge in judges if judge and judge != RULES),
        undecided=sum(1 for grade in grades if grade.judged_by and grade.equivalent is None),
        file_localisation=_rate(samples.values(), lambda grade: grade.file_recall == 1),
        function_localisation=_function_localisation(samples, grades),
        cost_usd=_mean_cost(grades),
        tokens=_mean_tokens(grades),
        compile_errors=_compile_errors(grades),
        breakdowns={name: _breakdown(tasks, samples, by) for name, by in _BREAKDOWNS.items()},
    )


def _function_localisation(samples: dict[str, list[Sample]], grades: list[Grade]) -> Rate | None:
    """Return the rate over the tasks whose real fix is not known to change no function.

    That is known only once a patch has applied.
    """
    applied = [grade for grade in grades if grade.file_recall is not None]
    no_function = {grade.instance_id for grade in applied if grade.function_recall is None}
    tasks = [each for task, each in samples.items() if task not in no_function]
    return _rate(tasks, lambda grade: grade.function_recall == 1)


def _mean_cost(grades: list[Grade]) -> float | None:
    costs = [grade.cost_usd for grade in grades if grade.cost_usd is not None]
    if not costs:
        return None
    return round(fmean(costs), 4)


def _mean_tokens(grades: list[Grade]) -> int | None:
    totals = [(grade.input_tokens or 0) + (grade.output_tokens or 0) for grade in grades]
    reported = [total for total in totals if total]
    if not reported:
        return None
    return round(fmean(reported))


def _compile_errors(grades: list[Grade]) -> dict[str, int]:
    """Return how many patches have each kind of compile error, commonest first."""
    counts: Counter[str] = Counter()
    for grade in grades:
        counts.update({group_of(code) for code in grade.compile_errors})
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def _resolved(grade: Grade) -> bool:
    return grade.status == "resolved"


def _count(samples: list[Sample], holds: Callable[[Grade], bool]) -> int:
    return sum(sample is not None and holds(sample) for sample in samples)


def _share(samples: list[Sample], holds: Callable[[Grade], bool]) -> float:
    return _count(samples, holds) / len(samples)


def _rate(tasks: Collection[list[Sample]], holds: Callable[[Grade], bool]) -> Rate | None:
    if not tasks:
        return None
    return rate_of([_share(samples, holds) for samples in tasks])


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
    tasks: Sequence[TaskFacts], samples: dict[str, list[Sample]], group_of_task: _Grouping
) -> dict[str, Rate]:
    shares = defaultdict(list)
    for task in tasks:
        group = group_of_task(task)
        if group and task.instance_id in samples:
            shares[group].append(_share(samples[task.instance_id], _resolved))
    return {group.name: rate_of(shares[group]) for group in sorted(shares)}
