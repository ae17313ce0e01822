"""What the waiting candidates will cost, to judge by those that this home has built."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from bugquarry.errors import DockerError, TransientError
from bugquarry.records import Candidate, Record
from bugquarry.settings import Settings
from envbuilder.docker.client import DockerClient
from envbuilder.docker.disk_usage import disk_usage
from warehouse import history
from warehouse.history import Built

ENOUGH = 5
"""With so many of its own, a repository or a language is not judged by the others."""


class Estimate(Record):
    """docs/commands.md has the method."""

    candidates: int
    """How many wait to be built."""
    based_on: int
    """How many this home has built. With none, the rest is unknown."""
    tasks: float | None = None
    seconds: float | None = None
    disk_gb: float | None = None
    cost_usd: float | None = None


class _Means(NamedTuple):
    tasks: float
    seconds: float
    cost_usd: float


def estimate(waiting: Sequence[Candidate], settings: Settings) -> Estimate:
    """Return the totals for these candidates. The cost is unknown until this model was used."""
    built = history.built(settings.home)
    found = Estimate(candidates=len(waiting), based_on=_count(built))
    if not built:
        return found
    groups = Counter((each.repo, each.language) for each in waiting)
    with_this_model = [each for each in built if each.model == settings.model]
    total = _total(groups, with_this_model or built)
    cost_usd = round(total.cost_usd, 2) if with_this_model else None
    at_once = min(settings.workers, len(waiting))
    per_task = _gigabytes_per_task(settings)
    return found.but(
        tasks=round(total.tasks, 1),
        seconds=round(total.seconds / at_once),
        disk_gb=None if per_task is None else round(total.tasks * per_task, 2),
        cost_usd=cost_usd if settings.model else 0,
    )


def _total(groups: Counter[tuple[str, str | None]], built: list[Built]) -> _Means:
    tasks = seconds = cost_usd = 0.0
    for (repo, language), waiting in groups.items():
        alike = _most_alike(repo, language, built)
        share = waiting / _count(alike)
        tasks += share * sum(each.tasks for each in alike)
        seconds += share * sum(each.seconds for each in alike)
        cost_usd += share * sum(each.cost_usd for each in alike)
    return _Means(tasks, seconds, cost_usd)


def _most_alike(repo: str, language: str | None, built: list[Built]) -> list[Built]:
    of_repo = [each for each in built if each.repo == repo]
    of_language = [each for each in built if each.language == language]
    return next((group for group in (of_repo, of_language) if _count(group) >= ENOUGH), built)


def _count(built: list[Built]) -> int:
    return sum(each.candidates for each in built)


def _gigabytes_per_task(settings: Settings) -> float | None:
    """Return the size of the home's images, over the tasks whose image it still has."""
    try:
        docker = DockerClient(settings)
        with docker.translating_errors():
            size = sum(item.size for item in disk_usage(docker))
            tags = {name for image in docker.images() for name in image.names}
    except (DockerError, TransientError):
        return None
    present = len(tags & history.task_images(settings.home))
    return size / present / 1e9 if present and size else None
