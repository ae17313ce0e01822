"""The flows that run on a schedule.

They take their settings from the worker's environment, so that none passes through the server.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path

from prefect import State, flow, get_run_logger
from prefect.exceptions import FailedRun
from prefect.states import Completed, Failed

from bugquarry.alarms import REFUSED_TOKEN, SPENT_CREDIT, clear_alarm, raise_alarm
from bugquarry.errors import BugquarryError, CreditSpent, Paused, TokenRefused, explained
from bugquarry.home import Busy, Work, lock_home
from bugquarry.progress import ProgressReporter, reporter
from bugquarry.records import Outcome
from bugquarry.secrets import redact
from bugquarry.settings import Settings, load_settings
from bugquarry.text import counted, printable
from disk.budget import keep_budget
from flows.candidates import attempt_all
from flows.health import webhook
from flows.images import push_missing
from flows.ingest import run_ingestion
from flows.rechecking import recheck_sample
from flows.runtime import artifacts
from flows.runtime.decorator import name_with_time
from miners.dedup import duplicates
from miners.github.client import GitHubOutage
from verifier.tasks.publishing import publish
from warehouse import health, queries
from warehouse.dataset import Dataset

CANDIDATES_PER_RUN = 100
CANDIDATES_PER_CLUSTER_RUN = 1000


class _RunLogReporter(ProgressReporter):
    """Writes progress to the log of the current Prefect run."""

    def say(self, message: str) -> None:
        get_run_logger().info("%s", printable(redact(message)))

    def stage(self, instance_id: str, name: str) -> None:
        self.say(f"{instance_id}: stage {name}")

    def working(self, instance_id: str, activity: str) -> None:
        self.say(f"{instance_id}: {activity}")

    def finished(self, instance_id: str, outcome: str, reason: str) -> None:
        self.say(f"{instance_id}: {outcome} ({reason})")


@flow(name="hourly-ingest", flow_run_name=name_with_time("ingest"))
def ingest(since: datetime | None = None, until: datetime | None = None) -> State[object]:
    """Read GH Archive, admit repositories, and sweep them for fixes. `since` backfills."""
    return _run(partial(_ingest, since, until), "ingest", "ingest")


@flow(name="reproduce", flow_run_name=name_with_time("reproduce"))
def reproduce() -> State[object]:
    """Judge, build and verify the candidates that wait."""
    return _run(_reproduce, "run", "reproduce")


@flow(name="recheck", flow_run_name=name_with_time("recheck"))
def recheck() -> State[object]:
    """Verify a sample of the released tasks again. The next release drops those withdrawn."""
    return _run(_recheck, "recheck", "recheck")


@flow(name="release", flow_run_name=name_with_time("release"))
def release() -> State[object]:
    """Publish the verified tasks, if any has changed."""
    return _run(_release, "release", "release")


@flow(name="notify", flow_run_name=name_with_time("notify"))
def notify() -> State[object]:
    """Send the webhook each problem that it has not had. An automation starts this."""
    _log_to_the_run()
    try:
        sent = webhook.send_unsent(load_settings())
    except (BugquarryError, OSError) as error:
        return Failed(message=redact(explained(error)))
    return Completed(message=f"{counted(sent, 'problem')} sent")


def _ingest(since: datetime | None, until: datetime | None, settings: Settings) -> State[object]:
    run = run_ingestion(since, until, settings)
    _note_the_token(settings.home, run.errors)
    result = run.summary()
    artifacts.show_funnel(settings.home)
    artifacts.show_spend(settings)
    for error in run.errors:
        if not isinstance(error, Paused):  # A failure needs the operator, so it comes first.
            raise error
    if run.errors:
        raise run.errors[0]
    health.note_ingest(settings.home)
    hours = counted(len(result.hours), "hour")
    candidates = counted(result.candidates, "new candidate")
    return Completed(message=f"{hours}, {candidates}, {result.pending} to build")


def _note_the_token(home: Path, errors: list[Exception]) -> None:
    refusals = [error for error in errors if isinstance(error, TokenRefused)]
    if refusals:
        raise_alarm(home, REFUSED_TOKEN, str(refusals[0]))
    elif not any(isinstance(error, GitHubOutage) for error in errors):
        clear_alarm(home, REFUSED_TOKEN)


def _reproduce(settings: Settings) -> State[object]:
    limit = CANDIDATES_PER_CLUSTER_RUN if settings.dask_scheduler else CANDIDATES_PER_RUN
    duplicates.deduplicate([], settings)  # A copy is due again if the kept fix has failed.
    due = queries.queue(settings.home, limit, has_agent=settings.has_agent)
    if not due:
        keep_budget(settings)
        return Completed(name="Idle", message="No candidate waits.")
    progress = attempt_all(due, settings)
    artifacts.show_funnel(settings.home)
    artifacts.show_spend(settings)
    problem = progress.problem(due)
    if problem:
        error_type = type(progress.blocker) if progress.blocker else Paused
        raise error_type(problem)
    verified = sum(candidate.outcome == Outcome.VERIFIED for candidate in progress.done.values())
    return Completed(message=f"{verified} of {counted(len(due), 'candidate')} verified")


def _recheck(settings: Settings) -> State[object]:
    results = recheck_sample(None, settings)
    if not results:
        return Completed(name="Idle", message="No task is released.")
    for result in results:
        if result.outcome == Outcome.ERROR:
            raise BugquarryError(f"{result.instance_id} was not checked: {result.reason}")
    withdrawn = sum(result.withdrawn for result in results)
    return Completed(message=f"{withdrawn} of {counted(len(results), 'task')} withdrawn")


def _release(settings: Settings) -> State[object]:
    try:
        if settings.registry and Dataset(settings.home).ids():
            push_missing(None, settings)
    finally:  # A row whose image did not arrive still names the local one.
        published = publish(settings)
    if not (published and published.new):
        return Completed(name="Idle", message="No task has changed.")
    artifacts.show_release(published, settings)
    return Completed(message=f"{published.version}: {counted(published.tasks, 'task')}")


def _run(work: Callable[[Settings], State[object]], kind: Work, name: str) -> State[object]:
    """Do a deployment's work under the home's lock, and return the state in which the run ends.

    An error with a known cause becomes the state's message, and a pause is no failure. The
    deployment's concurrency limit keeps scheduled runs apart, but not commands such as `mine`.
    """
    _log_to_the_run()
    try:
        settings = load_settings()
        with lock_home(settings.home, kind, wait=False), _keeping_alarms(settings.home, name):
            return work(settings)
    except Busy as busy:
        return Completed(name="Skipped", message=str(busy))
    except Paused as pause:
        return Completed(name="Waiting", message=redact(str(pause)))
    except (BugquarryError, OSError) as error:
        return Failed(message=redact(explained(error)))


@contextmanager
def _keeping_alarms(home: Path, name: str) -> Iterator[None]:
    """Record a run's failure as a problem, until a run of the same deployment does its work."""
    try:
        yield
    except CreditSpent as error:
        raise_alarm(home, SPENT_CREDIT, str(error), name)
        raise
    except (Paused, TokenRefused):  # The one passes by itself, and the other has its own alarm.
        raise
    except Exception as error:
        raise_alarm(home, health.FAILED_RUN, f"The {name} run failed: {explained(error)}", name)
        raise
    clear_alarm(home, SPENT_CREDIT, name)
    clear_alarm(home, health.FAILED_RUN, name)


def _log_to_the_run() -> None:
    reporter.set(_RunLogReporter())
    for name in ("prefect.flow_runs", "prefect.task_runs", "prefect.engine"):
        logging.getLogger(name).addFilter(_drop_needless_tracebacks)


def _drop_needless_tracebacks(record: logging.LogRecord) -> bool:
    """Filter a log: our errors name their cause, and a failed run has said why already."""
    if not record.exc_info:
        return True
    _, error, _ = record.exc_info
    if isinstance(error, BugquarryError):
        record.exc_info = None
    return not isinstance(error, FailedRun)
