"""The geometry of the report's charts. The template draws them."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import accumulate
from typing import NamedTuple

WIDTH, HEIGHT = 320, 170
_MAX_BARS, _MAX_TICKS = 10, 4


class Bar(NamedTuple):
    label: str
    number: int
    length: float
    """In percent of the longest, or of the whole."""


class Area(NamedTuple):
    line: str
    """The points of an SVG polyline."""
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, int]]


def bars(counts: Mapping[str, int], whole: int = 1) -> list[Bar]:
    longest = max([whole, *counts.values()])
    return [Bar(label, n, round(100 * n / longest, 1)) for label, n in counts.items()]


def commonest(values: Iterable[str | None]) -> list[Bar]:
    ranked = sorted(Counter(filter(None, values)).items(), key=lambda each: (-each[1], each[0]))
    if len(ranked) > _MAX_BARS:
        rest = ranked[_MAX_BARS - 1 :]
        ranked[_MAX_BARS - 1 :] = [(f"{len(rest):,} others", sum(n for _, n in rest))]
    return bars(dict(ranked))


def histogram(values: Iterable[float], limits: Mapping[float, str]) -> list[Bar]:
    counts = Counter(next(name for top, name in limits.items() if v <= top) for v in values)
    return bars({name: counts[name] for name in limits.values()}) if counts else []


def by_month(moments: Sequence[datetime]) -> list[tuple[str, int]]:
    """The running total at the end of each month, from the one before the first."""
    counts = Counter(moment.year * 12 + moment.month - 1 for moment in moments)
    months = range(min(counts) - 1, max(counts) + 1)
    totals = accumulate(counts[month] for month in months)
    return [(f"{m // 12}-{m % 12 + 1:02}", total) for m, total in zip(months, totals, strict=True)]


def area(series: Sequence[tuple[str, int]]) -> Area:
    """Of two or more evenly spaced points."""
    highest = max(1, *(value for _, value in series))
    unit = 10 ** max(0, math.floor(math.log10(highest / 4)))
    step = next(unit * n for n in (1, 2, 5, 10) if unit * n * 4 >= highest)
    top = step * math.ceil(highest / step)
    xs = [round(WIDTH * n / (len(series) - 1), 1) for n in range(len(series))]
    ys = [round(HEIGHT * (1 - value / top), 1) for _, value in series]
    every = math.ceil(len(series) / _MAX_TICKS)
    return Area(
        line=" ".join(f"{x},{y}" for x, y in zip(xs, ys, strict=True)),
        x_ticks=[(x, label) for x, (label, _) in zip(xs, series, strict=True)][::-every],
        y_ticks=[(round(HEIGHT * (1 - n / top), 1), n) for n in range(0, top + 1, step)],
    )
