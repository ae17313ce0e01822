"""Verifying released tasks again from their recipes, and withdrawing those that have rotted."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from bugquarry.errors import UsageError
from bugquarry.progress import Journal, watcher
from bugquarry.records import Outcome, Published, Recheck, Task
from bugquarry.secrets import redact
from bugquarry.settings import Settings, load_settings
from envbuilder import registry
from flows import dispatch
from flows.crew import Seat, Site
from flows.decorator import flow
from reproducer.recheck import Finding, from_its_recipe
from reproducer.restore import local_name
from warehouse import queries, releases, spool
from warehouse.shelf import Shelf


@flow(name="recheck-tasks", task_runner=dispatch.threads())
def recheck_tasks(
    ids: list[str] | None = None, *, settings: Settings | None = None
) -> list[Recheck]:
    return recheck_sample(ids, settings or load_settings())


def recheck_sample(ids: list[str] | None, settings: Settings) -> list[Recheck]:
    """Those named, or else the released tasks that were proved longest ago."""
    home, release = settings.home, releases.latest(settings.home)
    if ids and not release:
        raise UsageError(f"{home} has no release, and so no task called {ids[0]}.")
    released = Shelf(home, release.path).chosen(ids) if release else []
    chosen = ids or queries.least_lately_rechecked(home, released, settings.recheck_sample)
    tasks, results = list(Shelf(home).tasks(chosen)), []
    for task, ending in dispatch.over(tasks, partial(_recheck, home=home), settings):
        if isinstance(ending, BaseException):
            ending = _record(task, Outcome.ERROR, dispatch.explain(ending))
            spool.put(home, rechecks=[ending])
        watcher.get().finished(task.instance_id, ending.outcome, ending.reason)
        results.append(ending)
    return results


def _examine(task: Task, site: Site) -> tuple[Finding, Journal]:
    journal = Journal(task.instance_id)
    return from_its_recipe(site.engine, task, site.clone(), journal), journal


def _has_left(image: str, site: Site) -> bool:
    return registry.is_gone(site.engine, image)


def _recheck(task: Task, seat: Seat, home: Path) -> Recheck:
    """Our own failure withdraws nothing."""
    if task.image != (local := local_name(task)) and seat.run(partial(_has_left, task.image)):
        watcher.get().say(f"{task.image} has left its registry. Push it again.")
        spool.put(home, published=[Published(local_image=local, image=None)])
    found, journal = seat.run(partial(_examine, task))
    record, withdrawn = _record(task, *found), []
    if found.outcome != Outcome.VERIFIED:
        story = queries.story(home, task.instance_id)
        reason = f"withdrawn on {record.checked_at:%Y-%m-%d}, as {record.reason}"
        logs = [entry.but(step=f"recheck: {entry.step}") for entry in journal.entries]
        candidate = story.candidate.ended(found.outcome, reason)
        withdrawn = [story.but(candidate=candidate, task=None, logs=story.logs + logs)]
    spool.put(home, withdrawn, rechecks=[record])
    return record


def _record(task: Task, outcome: Outcome, reason: str) -> Recheck:
    now = datetime.now(UTC)
    return Recheck(
        instance_id=task.instance_id, checked_at=now, outcome=outcome, reason=redact(reason)
    )
