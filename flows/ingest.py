"""The ingestion flow: read the archive, admit repositories, sweep them for new fixes."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Any

from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed

from bugquarry.clock import aware
from bugquarry.errors import BugquarryError, Paused, TransientError
from bugquarry.progress import watcher
from bugquarry.records import ArchiveHour, Outcome, Repo, Result
from bugquarry.settings import Settings, load_settings
from bugquarry.text import counted, redact
from flows import admission
from flows.inputs import NO_TOKEN, Ingestion, record_hour
from flows.intake import sorted_by_rules
from flows.judging import panel_for
from miners.archive import hours
from miners.github.client import GitHub, Gone
from miners.github.sweep import sweep
from miners.web import web_client
from warehouse import discovery, spool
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
    return Ingester(settings or load_settings()).run(since, until)


class Ingester:
    """One run. A stage that fails stops no other."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.hours: list[ArchiveHour] = []
        self.counts: Counter[str] = Counter()
        self.troubles: list[BugquarryError] = []

    def run(self, since: datetime | None = None, until: datetime | None = None) -> Ingestion:
        with self._noting_trouble():
            self._read_archive(since and aware(since), until and aware(until))
        if self.settings.github_token:
            github = GitHub(self.settings, patience=_PATIENCE, reserve=self.settings.github_reserve)
            # Known repositories first, so that discovery never takes the points that they need.
            for stage in (self._sweep, self._search, self._admit, partial(self._sweep, new=True)):
                with self._noting_trouble():
                    stage(github)
        else:
            watcher.get().say(NO_TOKEN)
        load_spool(self.settings.home)
        problems = [redact(str(trouble)) for trouble in self.troubles]
        totals = {"hours": self.hours, "problems": problems, "finished": not problems}
        return Ingestion.model_validate(totals | dict(self.counts))

    def _read_archive(self, since: datetime | None, until: datetime | None) -> None:
        now = datetime.now(UTC)

        def read(hour: datetime) -> ArchiveHour:
            reading = hours.download(client, self.settings.archive_url, hour, now)
            return record_hour(reading, self.settings)

        with web_client() as client:
            for hour in hours.due_hours(discovery.hours(self.settings.home), now, since, until):
                it = _as_task(f"hour {hour:%Y-%m-%d %H}h", partial(read, hour))
                watcher.get().say(
                    f"{hour:%Y-%m-%d %H}h: {it.status}, {counted(it.events, 'event')}"
                )
                self.hours.append(it)

    def _search(self, github: GitHub) -> None:
        _as_task("search GitHub", partial(admission.search, github, self.settings))

    def _admit(self, github: GitHub) -> None:
        def admit() -> None:
            for repo in admission.admit_due(github, panel_for(self.settings), self.settings):
                self.counts.update(looked_up=1, admitted=int(repo.status == "tracked"))
                watcher.get().say(f"{repo.repo}: {repo.status} ({repo.reason})")

        _as_task("look up repositories", admit)

    def _sweep(self, github: GitHub, *, new: bool = False) -> None:
        unread = discovery.unread_pulls(self.settings.home)
        for repo in discovery.tracked(self.settings.home):
            if (repo.swept_at is None) == new:
                work = partial(self._sweep_one, github, repo, unread.get(repo.repo, []))
                with self._noting_trouble(TransientError):
                    _as_task(f"sweep {repo.repo}", work)

    def _sweep_one(self, github: GitHub, repo: Repo, again: list[int]) -> None:
        home, now = self.settings.home, datetime.now(UTC)
        known = partial(discovery.known_pulls, home, repo.repo)
        try:
            for step in sweep(github, repo, known, again, now, self.settings):
                found = [sorted_by_rules(each, self.settings) for each in step.candidates]
                spool.put(home, (Result(candidate=c) for c in found), repo_updates=[step.repo])
                pending = sum(each.outcome == Outcome.PENDING for each in found)
                self.counts.update(candidates=len(found), pending=pending)
                for each in found:
                    watcher.get().say(f"{each.instance_id}: {each.outcome} ({each.reason})")
        except Gone as gone:
            refused = repo.but(status="refused", reason=str(gone), checked_at=now, track=None)
            spool.put(home, repo_updates=[refused])
            watcher.get().say(f"{repo.repo} is no longer tracked. {gone}")
        self.counts.update(swept=1)

    @contextmanager
    def _noting_trouble(self, kind: type[BugquarryError] = BugquarryError) -> Iterator[None]:
        try:
            yield
        except kind as error:
            if str(error) not in map(str, self.troubles):
                watcher.get().say(str(error))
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
