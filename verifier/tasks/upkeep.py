"""The part of a recheck or an audit that uses the warehouse: what is due, and what came of it."""

from datetime import datetime
from pathlib import Path

from bugquarry.errors import InputError, UsageError
from bugquarry.progress import reporter
from bugquarry.records import Outcome, Published, Recheck, Result, Task
from bugquarry.secrets import redact
from bugquarry.settings import Settings
from verifier.tasks.auditing import AuditedTask
from verifier.tasks.examination import Examination
from verifier.tasks.images import local_name, with_local_name
from verifier.tasks.publishing import as_released
from verifier.tasks.recheck import CheckResult
from warehouse import queries, spool
from warehouse.dataset import Dataset, dataset_for
from warehouse.releases import release_store

DAYS_TO_FAIL = 3
"""A task is withdrawn once its recipe has failed to build on this many different days."""
_AUDIT_STEP = "audit: "


def tasks_to_recheck(ids: list[str] | None, settings: Settings) -> list[Task]:
    """Return the tasks named, or else the released ones that were proved longest ago."""
    home = settings.home
    release = release_store.latest(home)
    if ids and not release:
        raise UsageError(f"{home} has no release, and so no task called {ids[0]}.")
    release_store.check_not_behind(home)
    released = Dataset(home, release.path).chosen(ids) if release else []
    if not ids:
        ids = queries.due_for_recheck(home, released, settings.recheck_sample, DAYS_TO_FAIL)
    return [as_released(task) for task in Dataset(home).tasks(ids)]


def tasks_to_audit(ids: list[str] | None, settings: Settings) -> list[Task]:
    """Return the stored tasks named, or else all, with those that no variant has tried first."""
    release_store.check_not_behind(settings.home)
    dataset = dataset_for(None, settings, with_withheld=True)
    tasks = [as_released(task) for task in dataset.tasks(dataset.chosen(ids))]
    return sorted(tasks, key=lambda task: bool(task.variants_tried))


def record_audit(home: Path, audited: AuditedTask) -> None:
    """Store an audited task. Its logs replace those of any earlier audit of the stored task."""
    stored = queries.result_of(home, audited.task.instance_id)
    if not stored.task:
        raise InputError("it was withdrawn while it was audited.")
    logs = [entry for entry in stored.logs if not entry.step.startswith(_AUDIT_STEP)]
    logs += [entry.but(step=_AUDIT_STEP + entry.step) for entry in audited.logs]
    spool.put(home, [stored.but(task=with_local_name(audited.task), logs=logs)])


def forget_published_image(home: Path, task: Task) -> Task:
    """Record that a task's image has left its registry, and return the task with its local tag."""
    reporter.get().say(f"{task.image} has left its registry. Push it again.")
    spool.put(home, published=[Published(local_image=local_name(task), image=None)])
    return with_local_name(task)


def record_recheck(home: Path, task: Task, examination: Examination, now: datetime) -> Recheck:
    """Store a recheck, with the task changed or withdrawn where that follows, and return it."""
    rebuilt = examination.rebuilt
    recheck = Recheck(
        instance_id=task.instance_id,
        checked_at=now,
        outcome=rebuilt.outcome,
        reason=redact(rebuilt.reason),
    )
    if rebuilt.blames_the_task:
        why = _why_it_stays(home, recheck, examination.published)
        if why:
            recheck = recheck.but(reason=f"{recheck.reason.rstrip('.')}. It stays, as {why}")
        else:
            recheck = recheck.but(withdrawn=True)
    changed = (examination.published or rebuilt).task
    results = []
    if changed:
        stored = _result_with_logs(home, task, examination)
        results.append(stored.but(task=with_local_name(changed)))
    elif recheck.withdrawn:
        stored = _result_with_logs(home, task, examination)
        reason = f"withdrawn on {now:%Y-%m-%d}, as {recheck.reason}"
        candidate = stored.candidate.ended(rebuilt.outcome, reason)
        results.append(stored.but(candidate=candidate, task=None))
    spool.put(home, results, rechecks=[recheck])
    return recheck


def _why_it_stays(home: Path, failed: Recheck, published: CheckResult | None) -> str | None:
    """Return why a task that failed its recheck is not withdrawn, or None if it is."""
    if published and published.outcome == Outcome.VERIFIED:
        return "its published image works"
    if failed.outcome == Outcome.ENV_FAILED:
        days = queries.days_of_failed_builds(home, failed.instance_id) | {failed.checked_at.date()}
        if len(days) < DAYS_TO_FAIL:
            return f"this is only day {len(days)} of {DAYS_TO_FAIL} on which it does not build"
    return None


def _result_with_logs(home: Path, task: Task, examination: Examination) -> Result:
    """Return a task's stored result, with the logs of the recheck added."""
    stored = queries.result_of(home, task.instance_id)
    logs = [entry.but(step=f"recheck: {entry.step}") for entry in examination.logs]
    return stored.but(logs=stored.logs + logs)
