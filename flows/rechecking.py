"""Verifying released tasks again from their recipes, and withdrawing those that have rotted."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bugquarry.errors import TransientError, UsageError
from bugquarry.progress import AttemptLog, reporter
from bugquarry.records import LogEntry, Outcome, Published, Recheck, Task
from bugquarry.secrets import explain, redact
from bugquarry.settings import Settings, load_settings
from envbuilder.docker import registry
from envbuilder.docker.client import DockerClient
from envbuilder.docker.images import take_native
from flows.runtime import task_runner
from flows.runtime.decorator import flow
from flows.runtime.executor import Executor
from flows.runtime.limits import BUILDS
from flows.runtime.task_runs import Status, TaskOptions, outcome_status
from verifier.context import WorkerContext
from verifier.tasks.images import fetch_image, local_name, pull_image
from verifier.tasks.platforms import may_be_foreign, mismatch
from verifier.tasks.publishing import as_released
from verifier.tasks.recheck import HOLDS, Finding, from_its_recipe, in_image
from warehouse import queries, spool
from warehouse.dataset import Dataset
from warehouse.releases import release_store

DAYS_TO_FAIL = 3
"""A task is withdrawn once its recipe has failed to build on this many different days."""


class Examination(NamedTuple):
    rebuilt: Finding
    """What became of the task in an image that was built anew from its recipe."""
    published: Finding | None = None
    """The same for its published image, which is tried only if the rebuilt one fails."""
    logs: tuple[LogEntry, ...] = ()


@flow(name="recheck-tasks")
def recheck_tasks(
    ids: list[str] | None = None, *, settings: Settings | None = None
) -> list[Recheck]:
    return recheck_sample(ids, settings or load_settings())


def recheck_sample(ids: list[str] | None, settings: Settings) -> list[Recheck]:
    """Recheck the tasks named, or else the released ones that were proved longest ago."""
    home = settings.home
    release = release_store.latest(home)
    if ids and not release:
        raise UsageError(f"{home} has no release, and so no task called {ids[0]}.")
    release_store.check_not_behind(home)
    released = Dataset(home, release.path).chosen(ids) if release else []
    if not ids:
        ids = queries.least_lately_rechecked(home, released, settings.recheck_sample, DAYS_TO_FAIL)
    tasks = [as_released(task) for task in Dataset(home).tasks(ids)]
    results = []
    for task, ending in task_runner.for_each(
        tasks, partial(_recheck, home=home), _status, TaskOptions("recheck", limit=BUILDS), settings
    ):
        if isinstance(ending, BaseException):
            failed = Examination(Finding(Outcome.ERROR, explain(ending)))
            ending = conclude(home, task, failed, datetime.now(UTC))
        reporter.get().finished(task.instance_id, ending.outcome, ending.reason)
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
        story = queries.result_of(home, task.instance_id)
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


def _recheck(task: Task, executor: Executor, home: Path) -> Recheck:
    local = local_name(task)
    if task.image != local and executor.run(task, partial(_has_left, task.image)):
        reporter.get().say(f"{task.image} has left its registry. Push it again.")
        spool.put(home, published=[Published(local_image=local, image=None)])
        task = task.but(image=local, image_name=local)
    return conclude(home, task, executor.run(task, partial(_examine, task)), datetime.now(UTC))


def _status(recheck: Recheck) -> Status:
    holds = recheck.outcome == Outcome.VERIFIED
    return outcome_status(recheck.outcome, recheck.reason, passed=holds)


def _has_left(image: str, context: WorkerContext) -> bool:
    return registry.is_gone(context.docker, image)


def _examine(task: Task, context: WorkerContext) -> Examination:
    """Prove the task again. A failure of ours is raised, so that it withdraws nothing."""
    docker = context.docker
    attempt_log = AttemptLog(task.instance_id)
    platform = task.platform or _foreign_image(docker, task)
    rebuilt = from_its_recipe(docker, task.but(platform=platform), context.clone(), attempt_log)
    if rebuilt.outcome == Outcome.VERIFIED and platform is None:
        rebuilt = rebuilt._replace(task=(rebuilt.task or task).but(platform=docker.platform))
    elif may_be_foreign(platform, docker.platform):
        return Examination(_elsewhere(rebuilt, platform, docker.platform))
    published = None
    if rebuilt.outcome not in (Outcome.VERIFIED, Outcome.ERROR) and task.image != local_name(task):
        published = _in_published_image(docker, task, attempt_log)
    return Examination(rebuilt, published, tuple(attempt_log.entries))


def _foreign_image(docker: DockerClient, task: Task) -> str | None:
    """Return the platform of the task's own image, if it has one that is not this engine's."""
    try:
        if fetch_image(docker, task) and docker.platform_of(task.image) != docker.platform:
            return docker.platform_of(task.image)
    except registry.NotPulled as error:
        problem = f"it names no platform, and {task.image} cannot be pulled to tell ({error})"
        raise TransientError(problem) from None
    return None


def _elsewhere(found: Finding, platform: str | None, here: str) -> Finding:
    """Return what a finding is worth on another platform: it may neither change nor withdraw."""
    if found == HOLDS:
        return Finding(Outcome.VERIFIED, f"it holds on {here} too")
    reason = f"{mismatch(platform, here)}, so this does not count: {found.reason}"
    return Finding(Outcome.ERROR, reason)


def _in_published_image(docker: DockerClient, task: Task, attempt_log: AttemptLog) -> Finding:
    try:
        if not take_native(docker, task.image):
            pull_image(docker, task)
    except registry.NotPulled as error:
        problem = f"its recipe fails, and {task.image} cannot be pulled to compare ({error})"
        raise TransientError(problem) from None
    if docker.platform_of(task.image) != docker.platform:
        raise TransientError(f"its recipe fails, and {task.image} is of another platform")
    found = in_image(docker, task, task.image, attempt_log)
    if found.outcome == Outcome.ERROR:
        raise TransientError(found.reason)
    return found
