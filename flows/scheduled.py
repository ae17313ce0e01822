"""The flows that run on a schedule.

They take their settings from the worker's environment, so that none passes through the server.
"""

import logging
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from prefect import State, flow, get_run_logger
from prefect.exceptions import FailedRun
from prefect.states import Completed, Failed

from bugquarry.errors import BugquarryError, Paused, explained
from bugquarry.home import Busy, Work, lock_home
from bugquarry.progress import ProgressReporter, reporter
from bugquarry.records import Outcome
from bugquarry.secrets import redact
from bugquarry.settings import Settings, load_settings
from bugquarry.text import counted, printable
from disk.budget import keep_budget
from flows.candidates import attempt_all
from flows.images import push_missing
from flows.ingest import Ingester
from flows.rechecking import recheck_sample
from flows.runtime import artifacts
from miners.dedup import duplicates
from verifier.tasks.publishing import publish
from warehouse import queries
from warehouse.dataset import Dataset

CANDIDATES_PER_RUN = 100
CANDIDATES_PER_CLUSTER_RUN = 1000


class _RunLog(ProgressReporter):
    def say(self, message: str) -> None:
        get_run_logger().info("%s", printable(redact(message)))

    def working(self, instance_id: str, activity: str) -> None:
        self.say(f"{instance_id}: {activity}")

    def finished(self, instance_id: str, outcome: str, reason: str) -> None:
        self.say(f"{instance_id}: {outcome} ({reason})")


def _without_traceback(record: logging.LogRecord) -> bool:
    """An error that names its cause needs none, and a failed run has said why already."""
    error = record.exc_info[1] if record.exc_info else None
    if isinstance(error, BugquarryError):
        record.exc_info = None
    return not isinstance(error, FailedRun)


def _named(word: str) -> Callable[[], str]:
    return lambda: f"{word} {datetime.now(UTC):%m-%d %H:%M}"


@flow(name="hourly-ingest", flow_run_name=_named("ingest"))
def ingest(since: datetime | None = None, until: datetime | None = None) -> State[Any]:
    """Read GH Archive, admit repositories, and sweep them for fixes. `since` backfills."""

    def work(settings: Settings) -> State[Any]:
        ingester = Ingester(settings)
        done = ingester.run(since, until)
        artifacts.show_funnel(settings.home)
        artifacts.show_spend(settings)
        if troubles := sorted(ingester.troubles, key=lambda error: isinstance(error, Paused)):
            raise troubles[0]
        found = f"{counted(done.candidates, 'new candidate')}, {done.pending} to build"
        return Completed(message=f"{counted(len(done.hours), 'hour')}, {found}")

    return _run(work, "ingest")


@flow(name="reproduce", flow_run_name=_named("reproduce"))
def reproduce() -> State[Any]:
    """Judge, build and verify the candidates that wait."""

    def work(settings: Settings) -> State[Any]:
        most = CANDIDATES_PER_CLUSTER_RUN if settings.dask_scheduler else CANDIDATES_PER_RUN
        duplicates.set_aside_copies([], settings)  # A copy is due again if the kept fix has failed.
        due = queries.queue(settings.home, most, has_agent=settings.has_agent)
        if not due:
            keep_budget(settings)
            return Completed(name="Idle", message="No candidate waits.")
        progress = attempt_all(due, settings)
        artifacts.show_funnel(settings.home)
        artifacts.show_spend(settings)
        if problem := progress.problem(due):
            raise type(progress.blocker or Paused())(problem)
        verified = sum(each.outcome == Outcome.VERIFIED for each in progress.done.values())
        return Completed(message=f"{verified} of {counted(len(due), 'candidate')} verified")

    return _run(work, "run")


@flow(name="recheck", flow_run_name=_named("recheck"))
def recheck() -> State[Any]:
    """Verify a sample of the released tasks again. The next release drops those withdrawn."""

    def work(settings: Settings) -> State[Any]:
        if not (results := recheck_sample(None, settings)):
            return Completed(name="Idle", message="No task is released.")
        if errors := [each for each in results if each.outcome == Outcome.ERROR]:
            raise BugquarryError(f"{errors[0].instance_id} was not checked: {errors[0].reason}")
        withdrawn = sum(each.withdrawn for each in results)
        return Completed(message=f"{withdrawn} of {counted(len(results), 'task')} withdrawn")

    return _run(work, "recheck")


@flow(name="release", flow_run_name=_named("release"))
def release() -> State[Any]:
    """Publish the verified tasks, if any has changed."""

    def work(settings: Settings) -> State[Any]:
        try:
            if settings.registry and Dataset(settings.home).ids():
                push_missing(None, settings)
        finally:  # A row whose image did not arrive still names the local one.
            published = publish(settings)
        if not (published and published.new):
            return Completed(name="Idle", message="No task has changed.")
        artifacts.show_release(published, settings)
        return Completed(message=f"{published.version}: {counted(published.tasks, 'task')}")

    return _run(work, "release")


def _run(work: Callable[[Settings], State[Any]], kind: Work) -> State[Any]:
    """A known cause ends the run with a message. A pause is no failure.

    The deployment's concurrency limit keeps scheduled runs apart. The home's lock is for the
    commands, such as `mine`: each has a Prefect server of its own, which knows no such limit.
    """
    reporter.set(_RunLog())
    for name in ("prefect.flow_runs", "prefect.task_runs", "prefect.engine"):
        logging.getLogger(name).addFilter(_without_traceback)
    try:
        settings = load_settings()
        with lock_home(settings.home, kind, wait=False):
            return work(settings)
    except Busy as busy:
        return Completed(name="Skipped", message=str(busy))
    except Paused as pause:
        return Completed(name="Waiting", message=redact(str(pause)))
    except (BugquarryError, OSError) as error:
        return Failed(message=redact(explained(error)))
