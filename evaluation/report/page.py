"""One page that needs nothing else: no script, no font and no picture from anywhere."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from statistics import median

from bugquarry.records import Outcome
from bugquarry.templates import render
from bugquarry.text import printable
from evaluation import metrics
from evaluation.facts import TaskFacts
from evaluation.report import charts
from evaluation.samples import Results

MAX_LISTED_TASKS = 200
_MAX_COLUMNS = 12
_TESTS = {1: "1", 2: "2", 5: "3 to 5", 20: "6 to 20", math.inf: "over 20"}
_STRENGTHS = {
    0.25: "up to 25%",
    0.5: "up to 50%",
    0.75: "up to 75%",
    0.999: "under 100%",
    1: "100%",
}
_NOT_BUILT = (Outcome.PENDING, Outcome.FILTERED, Outcome.NOT_RELEVANT, Outcome.UNSUPPORTED_LANGUAGE)
_BREAKDOWNS = {
    "track": "By track",
    "category": "By category",
    "patch_lines": "By lines in the real fix",
    "issue_age": "By how long the issue was open",
    "merge_month": f"By month of the merge (the latest {_MAX_COLUMNS} at most)",
}


def render_page(
    tasks: Sequence[TaskFacts],
    results: Results,
    *,
    releases: Sequence[tuple[str, int]],
    outcomes: Mapping[Outcome, int],
    env_built: int,
) -> str:
    agents = metrics.leaderboard(results, tasks)
    lost = Counter({str(name): n for name, n in outcomes.items() if name != Outcome.VERIFIED})
    page = render(
        "evaluation.report",
        "page.html.j2",
        now=datetime.now(UTC),
        version=releases[-1][0] if releases else None,
        total=len(tasks),
        headline=_headline(tasks, outcomes),
        funnel=_funnel(outcomes, env_built),
        losses=charts.bars(dict(lost.most_common()), sum(outcomes.values())),
        growth=charts.area(charts.by_month([task.merged_at for task in tasks])),
        releases=charts.area(releases) if len({tasks for _, tasks in releases}) > 1 else None,
        size=(charts.WIDTH, charts.HEIGHT),
        statistics=_statistics(tasks),
        agents=agents,
        gold=metrics.control(results, tasks),
        breakdowns=_breakdowns(tasks) if agents else [],
        tasks=tasks[:MAX_LISTED_TASKS],
    )
    return printable(page)


def _headline(tasks: Sequence[TaskFacts], outcomes: Mapping[Outcome, int]) -> dict[str, str]:
    tried = sum(n for outcome, n in outcomes.items() if outcome != Outcome.PENDING)
    return {
        "verified tasks": f"{len(tasks):,}",
        "repositories": f"{len({task.repo for task in tasks}):,}",
        **({"of candidates verified": f"{len(tasks) / tried:.0%}"} if tried else {}),
        "lines in the median fix": f"{median(task.patch_lines for task in tasks):,.0f}",
        "with no fairness flag": f"{sum(not task.flags for task in tasks) / len(tasks):.0%}",
    }


def _funnel(outcomes: Mapping[Outcome, int], env_built: int) -> list[charts.Bar]:
    total = sum(outcomes.values())
    stages = {
        "candidates": total,
        "past the gates": total - sum(outcomes.get(outcome, 0) for outcome in _NOT_BUILT),
        "environment built": env_built,
        "verified": outcomes.get(Outcome.VERIFIED, 0),
    }
    return charts.bars(stages) if total else []


def _statistics(tasks: Sequence[TaskFacts]) -> dict[str, list[charts.Bar]]:
    strengths = [task.test_strength for task in tasks if task.test_strength is not None]
    return {
        "Repositories": charts.commonest(task.repo for task in tasks),
        "Tracks and categories": charts.commonest(
            " / ".join(filter(None, (task.track, task.category))) for task in tasks
        ),
        "Fairness flags": charts.commonest(f for task in tasks for f in task.flags or ["none"]),
        "Flags that were repaired": charts.commonest(f for task in tasks for f in task.repairs),
        "Lines in the fix": charts.histogram((t.patch_lines for t in tasks), metrics.PATCH_SIZES),
        "Fail-to-pass tests": charts.histogram((task.fail_to_pass for task in tasks), _TESTS),
        "Hunks that the tests notice": charts.histogram(strengths, _STRENGTHS),
        "Failure before the fix": charts.commonest(task.failure_kind for task in tasks),
        "Origin of the tests": charts.commonest(task.test_origin for task in tasks),
        "Languages": charts.commonest(task.language for task in tasks),
    }


def _breakdowns(tasks: Sequence[TaskFacts]) -> list[tuple[str, str, list[str]]]:
    """Each one that tells tasks apart: its key, its title and its last columns."""
    groups = metrics.score(Results([]), tasks).breakdowns
    columns = {key: list(groups[key])[-_MAX_COLUMNS:] for key in _BREAKDOWNS}
    return [(key, title, columns[key]) for key, title in _BREAKDOWNS.items() if columns[key][1:]]
