"""Verifying released tasks again from their recipes, and withdrawing those that have rotted."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bugquarry.errors import TransientError, UsageError
from bugquarry.progress import Journal, watcher
from bugquarry.records import LogEntry, Outcome, Published, Recheck, Task
from bugquarry.secrets import redact
from bugquarry.settings import Settings, load_settings
from envbuilder import registry
from flows import dispatch
from flows.crew import Seat, Site
from flows.decorator import flow
from flows.publishing import as_released
from reproducer.recheck import Finding, from_its_recipe, in_image
from reproducer.restore import local_name
from warehouse import queries, releases, spool
from warehouse.shelf import Shelf

DAYS_TO_FAIL = 3
"""A task is withdrawn once its recipe has failed to build on this many different days."""


class Examination(NamedTuple):
    rebuilt: Finding
    """What became of the task in an image that was built anew from its recipe."""
    published: Finding | None = None
    """The same for its published image, which is tried only if the rebuilt one fails."""
    logs: tuple[LogEntry, ...] = ()


@flow(name="recheck-tasks", task_runner=dispatch.threads())
def recheck_tasks(
    ids: list[str] | None = None, *, settings: Settings | None = None
) -> list[Recheck]:
    return recheck_sample(ids, settings or load_settings())


def recheck_sample(ids: list[str] | None, settings: Settings) -> list[Recheck]:
    """Recheck the tasks named, or else the released ones that were proved longest ago."""
    home = settings.home
    release = releases.latest(home)
    if ids and not release:
        raise UsageError(f"{home} has no release, and so no task called {ids[0]}.")
    releases.check_not_behind(home)
    released = Shelf(home, release.path).chosen(ids) if release else []
    if not ids:
        ids = queries.least_lately_rechecked(home, released, settings.recheck_sample, DAYS_TO_FAIL)
    tasks = [as_released(task) for task in Shelf(home).tasks(ids)]
    results = []
    for task, ending in dispatch.over(tasks, partial(_recheck, home=home), settings):
        if isinstance(ending, BaseException):
            failed = Examination(Finding(Outcome.ERROR, dispatch.explain(ending)))
            ending = conclude(home, task, failed, datetime.now(UTC))
        watcher.get().finished(task.instance_id, ending.outcome, ending.reason)
        results.append(ending)
    return results


def conclude(home: Path, task: Task, examination: Examination, now: datetime) -> Recheck:
    """Record a recheck, with the task mended or withdrawn where that follows, and return it."""
    found = examination.rebuilt
    record = Recheck(
        instance_id=task.instance_id,
        checked_at=now,
        outcome=found.outcome,
        reason=redact(found.reason),
    )
    if found.outcome not in (Outcome.VERIFIED, Outcome.ERROR):
        why = _why_it_stays(home, record, examination.published)
        if why:
            record = record.but(reason=f"{record.reason.rstrip('.')}. It stays, as {why}")
        else:
            record = record.but(withdrawn=True)
    mended = (examination.published or found).task
    results = []
    if record.withdrawn or mended:
        story = queries.story(home, task.instance_id)
        logs = [entry.but(step=f"recheck: {entry.step}") for entry in examination.logs]
        story = story.but(logs=story.logs + logs)
        if mended:
            local = local_name(mended)
            results.append(story.but(task=mended.but(image=local, image_name=local)))
        else:
            reason = f"withdrawn on {now:%Y-%m-%d}, as {record.reason}"
            candidate = story.candidate.ended(found.outcome, reason)
            results.append(story.but(candidate=candidate, task=None))
    spool.put(home, results, rechecks=[record])
    return record


def _why_it_stays(home: Path, failed: Recheck, published: Finding | None) -> str | None:
    """Return why a task that failed its recheck is not withdrawn, or None if it is."""
    if published and published.outcome == Outcome.VERIFIED:
        return "its published image works"
    if failed.outcome == Outcome.ENV_FAILED:
        days = queries.days_of_failed_builds(home, failed.instance_id) | {failed.checked_at.date()}
        if len(days) < DAYS_TO_FAIL:
            return f"this is only day {len(days)} of {DAYS_TO_FAIL} on which it does not build"
    return None


def _recheck(task: Task, seat: Seat, home: Path) -> Recheck:
    local = local_name(task)
    if task.image != local and seat.run(partial(_has_left, task.image)):
        watcher.get().say(f"{task.image} has left its registry. Push it again.")
        spool.put(home, published=[Published(local_image=local, image=None)])
        task = task.but(image=local, image_name=local)
    return conclude(home, task, seat.run(partial(_examine, task)), datetime.now(UTC))


def _has_left(image: str, site: Site) -> bool:
    return registry.is_gone(site.engine, image)


def _examine(task: Task, site: Site) -> Examination:
    """Prove the task again. A failure of ours is raised, so that it withdraws nothing."""
    engine = site.engine
    journal = Journal(task.instance_id)
    rebuilt = from_its_recipe(engine, task, site.clone(), journal)
    published = None
    if rebuilt.outcome not in (Outcome.VERIFIED, Outcome.ERROR) and task.image != local_name(task):
        if not (engine.take_image(task.image) or registry.pull(engine, task.image)):
            raise TransientError(f"its recipe fails, and {task.image} cannot be pulled to compare")
        published = in_image(engine, task, task.image, journal)
        if published.outcome == Outcome.ERROR:
            raise TransientError(published.reason)
    return Examination(rebuilt, published, tuple(journal.entries))
