"""The geometry of the report's charts. The template draws them."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import accumulate
from typing import NamedTuple

from evaluation.metrics import bucket_of

WIDTH = 320
HEIGHT = 170
_MAX_BARS = 10
_MAX_TICKS = 4


class Bar(NamedTuple):
    """One bar of a horizontal bar chart."""

    label: str
    number: int
    length: float
    """In percent of the longest, or of the whole."""


class Area(NamedTuple):
    """An area chart, in the coordinates of its SVG."""

    line: str
    """The points of an SVG polyline."""
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, int]]


def bars(counts: Mapping[str, int], whole: int = 1) -> list[Bar]:
    """Return a bar for each count. The longest, or else `whole`, takes the full width."""
    longest = max([whole, *counts.values()])
    return [Bar(label, count, round(100 * count / longest, 1)) for label, count in counts.items()]


def commonest(values: Iterable[str | None]) -> list[Bar]:
    """Return bars for the commonest values, and one for all the others."""
    counts = Counter(value for value in values if value)
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    if len(ranked) <= _MAX_BARS:
        return bars(dict(ranked))
    shown = dict(ranked[: _MAX_BARS - 1])
    others = dict(ranked[_MAX_BARS - 1 :])
    shown[f"{len(others):,} others"] = sum(others.values())
    return bars(shown)


def histogram(values: Iterable[float], limits: Mapping[float, str]) -> list[Bar]:
    """Return a bar for each bucket, or no bar if there is no value."""
    counts = Counter(bucket_of(value, limits).name for value in values)
    if not counts:
        return []
    return bars({name: counts[name] for name in limits.values()})


def by_month(moments: Sequence[datetime]) -> list[tuple[str, int]]:
    """Return the running total at the end of each month, from the one before the first."""
    counts = Counter(moment.year * 12 + moment.month - 1 for moment in moments)
    months = range(min(counts) - 1, max(counts) + 1)
    labels = [f"{month // 12}-{month % 12 + 1:02}" for month in months]
    totals = accumulate(counts[month] for month in months)
    return list(zip(labels, totals, strict=True))


def area(series: Sequence[tuple[str, int]]) -> Area:
    """Return the chart of two or more labelled values, evenly spaced."""
    highest = max(1, *(value for _, value in series))
    step = _tick_step(highest)
    top = step * math.ceil(highest / step)

    def y_of(value: int) -> float:
        return round(HEIGHT * (1 - value / top), 1)

    points = []
    labels = []
    for index, (label, value) in enumerate(series):
        x = round(WIDTH * index / (len(series) - 1), 1)
        points.append(f"{x},{y_of(value)}")
        labels.append((x, label))
    every = math.ceil(len(series) / _MAX_TICKS)
    return Area(
        line=" ".join(points),
        x_ticks=labels[::-every],  # From the end, so that the latest has a label.
        y_ticks=[(y_of(value), value) for value in range(0, top + 1, step)],
    )


def _tick_step(highest: int) -> int:
    """Return the smallest round step that reaches `highest` within the allowed ticks."""
    unit: int = 10 ** max(0, math.floor(math.log10(highest / _MAX_TICKS)))
    steps = (unit, 2 * unit, 5 * unit, 10 * unit)
    return next(step for step in steps if step * _MAX_TICKS >= highest)
