"""The ingestion flow: read the archive, admit repositories, sweep them for new fixes."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed

from bugquarry.clock import aware
from bugquarry.errors import BugquarryError, Paused, TransientError, UsageError
from bugquarry.progress import reporter
from bugquarry.records import ArchiveHour, Outcome, Repo
from bugquarry.secrets import redact
from bugquarry.settings import Settings, load_settings
from bugquarry.text import counted
from bugquarry.web import web_client
from disk.budget import keep_budget
from flows.runtime.decorator import flow
from judges.configured import judge_for
from miners.archive import hours
from miners.discovery import repository_filter
from miners.discovery.inputs import NO_TOKEN, Ingestion, record_hour
from miners.github.client import FAILURES_IN_A_ROW, GitHub, Outage
from verifier.queue.sweeping import sweep_repo
from warehouse import discovery
from warehouse.database import load_spool

_PATIENCE = 300
"""Seconds to wait for a rate limit. The next run is at most an hour away."""


@flow(name="ingest")
def ingest(
    since: datetime | None = None,
    until: datetime | None = None,
    *,
    settings: Settings | None = None,
) -> Ingestion:
    """`since` and `until` backfill the archive's hours."""
    done = Ingester(settings := settings or load_settings()).run(since, until)
    keep_budget(settings)
    return done


class Ingester:
    """One run. A stage that fails stops no other."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.hours: list[ArchiveHour] = []
        self.counts: Counter[str] = Counter()
        self.troubles: list[Exception] = []

    def run(self, since: datetime | None = None, until: datetime | None = None) -> Ingestion:
        with self._noting_trouble():
            self._read_archive(since and aware(since), until and aware(until))
        if self.settings.github_token:
            github = GitHub(self.settings, patience=_PATIENCE, reserve=self.settings.github_reserve)
            for stage in (self._search, self._admit, self._sweep):
                with self._noting_trouble():
                    stage(github)
        else:
            reporter.get().say(NO_TOKEN)
        load_spool(self.settings.home)
        problems = [redact(str(trouble)) for trouble in self.troubles]
        totals = {"hours": self.hours, "problems": problems, "finished": not problems}
        return Ingestion.model_validate(totals | dict(self.counts))

    def _read_archive(self, since: datetime | None, until: datetime | None) -> None:
        now = datetime.now(UTC)

        def read(hour: datetime) -> None:
            try:
                reading = hours.download(
                    client, self.settings.archive_url.get_secret_value(), hour, now
                )
            except TransientError as error:
                late = ArchiveHour(hour=hour, status="late", reason=redact(str(error)))
                record_hour(hours.Reading(late, []), self.settings)
                raise
            self.hours.append(it := record_hour(reading, self.settings))
            reporter.get().say(f"{hour:%Y-%m-%d %H}h: {it.status}, {counted(it.events, 'event')}")

        due = hours.due_hours(discovery.hours(self.settings.home), now, since, until)
        with web_client() as client:
            self._one_by_one({f"hour {hour:%Y-%m-%d %H}h": partial(read, hour) for hour in due})

    def _search(self, github: GitHub) -> None:
        _as_task("search GitHub", partial(repository_filter.search, github, self.settings))

    def _admit(self, github: GitHub) -> None:
        def admit() -> None:
            for repo in repository_filter.admit_due(
                github, judge_for(self.settings), self.settings
            ):
                self.counts.update(looked_up=1, admitted=int(repo.status == "tracked"))
                reporter.get().say(f"{repo.repo}: {repo.status} ({repo.reason})")

        _as_task("look up repositories", admit)

    def _sweep(self, github: GitHub) -> None:
        def sweep(repo: Repo) -> None:
            for each in sweep_repo(github, repo, unread.get(repo.repo, []), self.settings):
                self.counts.update(candidates=1, pending=int(each.outcome == Outcome.PENDING))
                reporter.get().say(f"{each.instance_id}: {each.outcome} ({each.reason})")
            self.counts.update(swept=1)

        unread = discovery.unread_pulls(self.settings.home)
        tracked = discovery.tracked(self.settings.home)
        self._one_by_one({f"sweep {repo.repo}": partial(sweep, repo) for repo in tracked})

    def _one_by_one(self, steps: dict[str, Callable[[], None]]) -> None:
        """One that fails stops no other, but several in a row say that the service is down."""
        failures = 0
        for title, work in steps.items():
            try:
                _as_task(title, work)
                failures = 0
            except Exception as error:
                if isinstance(error, Paused | UsageError) and not isinstance(error, Outage):
                    raise
                ours = isinstance(error, BugquarryError)
                self._note(
                    error if ours else BugquarryError(f"A bug in Bugquarry, at {title}: {error!r}")
                )
                if (failures := failures + 1) == FAILURES_IN_A_ROW:
                    return

    @contextmanager
    def _noting_trouble(self) -> Iterator[None]:
        try:
            yield
        except BugquarryError as error:
            self._note(error)

    def _note(self, error: Exception) -> None:
        if str(error) not in map(str, self.troubles):
            reporter.get().say(str(error))
            self.troubles.append(error)


def _as_task(title: str, work: Callable[[], Any]) -> Any:
    """Shows in the UI under this title. A pause is raised here, and is no failure there."""
    result = _step(title, work)
    if isinstance(result, tuple):
        raise result[0]
    return result


@task(name="ingest", task_run_name="{title}", cache_policy=NO_CACHE)
def _step(title: str, work: Callable[[], Any]) -> Any:
    try:
        return work()
    except Paused as pause:
        return Completed(name="Waiting", message=str(pause), data=(pause,))
