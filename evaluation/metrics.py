"""From grades to rates. Every task weighs the same, however many samples it has."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import NormalDist, fmean
from typing import TypeVar

from bugquarry.records import Grade, Record
from evaluation.compile_errors import group_of
from judges.panel import RULES

GOLD = "gold"
"""The name under which the real fixes are graded."""
KS = (1, 2, 3, 5, 10, 20, 50, 100)
PATCH_SIZES = {5: "1 to 5", 20: "6 to 20", 50: "21 to 50", 150: "51 to 150", math.inf: "over 150"}
ISSUE_AGES = {1: "a day", 7: "a week", 30: "a month", 365: "a year", math.inf: "longer"}
_Z = NormalDist().inv_cdf(0.975)
Key = TypeVar("Key")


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


_DIMENSIONS: dict[str, Callable[[Grade], tuple[float, str] | None]] = {
    "track": lambda g: (0, g.track),
    "category": lambda g: (0, g.category) if g.category else None,
    "patch_lines": lambda g: bucket(g.patch_lines, PATCH_SIZES),
    "issue_age": lambda g: None if g.issue_days is None else bucket(g.issue_days, ISSUE_AGES),
    "merge_month": lambda g: (0, f"{g.merged_at:%Y-%m}"),
}


def leaderboard(grades: Iterable[Grade]) -> list[Score]:
    """By the tasks that one run solves, so that leaving out the hard ones gains nothing."""
    scores = (score(each) for each in _grouped(grades, lambda grade: grade.model).values())
    return sorted((s for s in scores if s.pass_at), key=lambda s: (-s.solved, s.model))


def score(every: Sequence[Grade]) -> Score:
    """One model's. Our own failures count neither for nor against it."""
    grades = [grade for grade in every if grade.status != "error"]
    tasks = _grouped(grades, lambda grade: grade.instance_id).values()
    tallies = [(len(samples), sum(map(_resolved, samples))) for samples in tasks]
    chances = {k: [pass_at(k, n, passed) for n, passed in tallies if n >= k] for k in KS}
    judges = {grade.judged_by for grade in grades if _resolved(grade)}
    # Whether the real fix changes a function is known only once a patch has applied.
    no_function = {
        g.instance_id for g in grades if g.file_recall is not None and g.function_recall is None
    }
    with_functions = [grade for grade in grades if grade.instance_id not in no_function]
    costs = [grade.cost_usd for grade in grades if grade.cost_usd is not None]
    tokens = [(g.input_tokens or 0) + (g.output_tokens or 0) for g in grades]
    groups = Counter(name for g in grades for name in set(map(group_of, g.compile_errors)))
    return Score(
        model=", ".join(sorted({grade.model for grade in every})),
        runs=len({grade.run for grade in every}),
        errors=len(every) - len(grades),
        solved=round(sum(chances[1]), 2),
        pass_at={k: rate_of(shares) for k, shares in chances.items() if shares},
        correctly_resolved=None if None in judges else _rate(grades, lambda g: bool(g.equivalent)),
        judged_by=sorted(judge for judge in judges if judge and judge != RULES),
        undecided=sum(bool(g.judged_by) and g.equivalent is None for g in grades),
        file_localisation=_rate(grades, lambda grade: grade.file_recall == 1),
        function_localisation=_rate(with_functions, lambda grade: grade.function_recall == 1),
        cost_usd=round(fmean(costs), 4) if costs else None,
        tokens=round(fmean(filter(None, tokens))) if any(tokens) else None,
        compile_errors=dict(sorted(groups.items(), key=lambda each: (-each[1], each[0]))),
        breakdowns={name: _breakdown(grades, place) for name, place in _DIMENSIONS.items()},
    )


def _resolved(grade: Grade) -> bool:
    return grade.status == "resolved"


def _rate(grades: Sequence[Grade], holds: Callable[[Grade], bool]) -> Rate | None:
    tasks = _grouped(grades, lambda grade: grade.instance_id).values()
    return rate_of([fmean(map(holds, samples)) for samples in tasks]) if tasks else None


def _breakdown(
    grades: Sequence[Grade], place: Callable[[Grade], tuple[float, str] | None]
) -> dict[str, Rate]:
    groups = _grouped(grades, place)
    rates = {key[1]: _rate(groups[key], _resolved) for key in sorted(filter(None, groups))}
    return {name: rate for name, rate in rates.items() if rate}


def _grouped(grades: Iterable[Grade], key: Callable[[Grade], Key]) -> dict[Key, list[Grade]]:
    groups = defaultdict(list)
    for grade in grades:
        groups[key(grade)].append(grade)
    return groups
