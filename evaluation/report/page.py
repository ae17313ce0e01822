"""Rendering the report's first page, which loads no script, font or picture."""

import base64
import hashlib
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from statistics import median

from bugquarry.records import Outcome
from bugquarry.templates import render
from bugquarry.text import printable, resource
from evaluation import metrics
from evaluation.facts import TaskFacts
from evaluation.report import charts
from evaluation.report.grid import grid_data
from evaluation.samples import Results
from warehouse.releases.files import Manifest
from warehouse.splits import Placement, SplitCounts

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
    listed: Sequence[TaskFacts],
    placements: Mapping[str, Placement],
    results: Results,
    *,
    releases: Sequence[Manifest],
    outcomes: Mapping[Outcome, int],
    env_built: int,
    folder: str,
) -> str:
    """Return the page's HTML. `releases` are in order, and `folder` has the tasks' own pages."""
    tasks = [task for task in listed if placements[task.instance_id].split != "withheld"]
    splits = SplitCounts.of(placements.values())
    agents = metrics.leaderboard(results.on_tasks({task.instance_id for task in tasks}), tasks)
    script = resource(__package__, "grid.js")
    page = render(
        __package__,
        "page.html.j2",
        now=datetime.now(UTC),
        version=releases[-1].name if releases else None,
        headline=_headline(tasks, outcomes) | _split_sizes(splits),
        doubts=charts.bars(splits.doubts, splits.test),
        funnel=_funnel(outcomes, env_built),
        losses=_losses(outcomes),
        growth=charts.area(charts.by_month([task.merged_at for task in tasks])),
        releases=_release_chart(releases),
        size=(charts.WIDTH, charts.HEIGHT),
        statistics=_statistics(tasks),
        agents=agents,
        gold=metrics.control(results, tasks),
        breakdowns=_breakdowns(tasks) if agents else [],
        grid=grid_data(listed, placements, results, [each.model for each in agents], folder),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return printable(page)


def _headline(tasks: Sequence[TaskFacts], outcomes: Mapping[Outcome, int]) -> dict[str, str]:
    tried = sum(count for outcome, count in outcomes.items() if outcome != Outcome.PENDING)
    unflagged = [task for task in tasks if not task.flags]
    figures = {
        "verified tasks": f"{len(tasks):,}",
        "repositories": f"{len({task.repo for task in tasks}):,}",
    }
    if tried:
        figures["of candidates verified"] = f"{outcomes.get(Outcome.VERIFIED, 0) / tried:.0%}"
    figures["lines in the median fix"] = f"{median(task.patch_lines for task in tasks):,.0f}"
    figures["with no fairness flag"] = f"{len(unflagged) / len(tasks):.0%}"
    return figures


def _split_sizes(splits: SplitCounts) -> dict[str, str]:
    return {"of them audited": f"{splits.audited:,}", "withheld besides": f"{splits.withheld:,}"}


def _funnel(outcomes: Mapping[Outcome, int], env_built: int) -> list[charts.Bar]:
    total = sum(outcomes.values())
    if not total:
        return []
    stages = {
        "candidates": total,
        "past the gates": total - sum(outcomes.get(outcome, 0) for outcome in _NOT_BUILT),
        "environment built": env_built,
        "verified": outcomes.get(Outcome.VERIFIED, 0),
    }
    return charts.bars(stages)


def _losses(outcomes: Mapping[Outcome, int]) -> list[charts.Bar]:
    """Return a bar for each outcome but `verified`, commonest first."""
    ranked = Counter(outcomes).most_common()
    lost = {str(outcome): count for outcome, count in ranked if outcome != Outcome.VERIFIED}
    return charts.bars(lost, sum(outcomes.values()))


def _release_chart(releases: Sequence[Manifest]) -> charts.Area | None:
    if len({release.tasks for release in releases}) < 2:
        return None
    return charts.area([(release.version, release.tasks) for release in releases])


def _statistics(tasks: Sequence[TaskFacts]) -> dict[str, list[charts.Bar]]:
    strengths = [task.test_strength for task in tasks if task.test_strength is not None]
    flags = [flag for task in tasks for flag in task.flags or ["none"]]
    repairs = [flag for task in tasks for flag in task.repairs]
    patch_lines = [task.patch_lines for task in tasks]
    return {
        "Repositories": charts.commonest(task.repo for task in tasks),
        "Tracks and categories": charts.commonest(
            " / ".join(filter(None, (task.track, task.category))) for task in tasks
        ),
        "Fairness flags": charts.commonest(flags),
        "Flags that were repaired": charts.commonest(repairs),
        "Lines in the fix": charts.histogram(patch_lines, metrics.PATCH_SIZES),
        "Fail-to-pass tests": charts.histogram((task.fail_to_pass for task in tasks), _TESTS),
        "Variants that the tests reject": charts.histogram(strengths, _STRENGTHS),
        "Failure before the fix": charts.commonest(task.failure_kind for task in tasks),
        "Origin of the tests": charts.commonest(task.test_origin for task in tasks),
        "Languages": charts.commonest(task.language for task in tasks),
    }


def _breakdowns(tasks: Sequence[TaskFacts]) -> list[tuple[str, str, list[str]]]:
    """Return the key, title and last columns of each breakdown that has two groups or more."""
    groups = metrics.score(Results([]), tasks).breakdowns
    tables = []
    for key, title in _BREAKDOWNS.items():
        columns = list(groups[key])[-_MAX_COLUMNS:]
        if len(columns) > 1:
            tables.append((key, title, columns))
    return tables
