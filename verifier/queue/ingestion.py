"""The steps of one ingestion run, and the totals and errors that they add up to."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime

import httpx

from bugquarry.clock import aware
from bugquarry.errors import BugquarryError, Paused, TransientError, UsageError
from bugquarry.progress import reporter
from bugquarry.records import ArchiveHour, Outcome, Repo
from bugquarry.secrets import redact
from bugquarry.settings import Settings
from bugquarry.text import counted
from judges.configured import judge_for
from miners.archive import hours
from miners.discovery import repository_filter
from miners.discovery.inputs import Ingestion, record_hour
from miners.github.client import FAILURES_IN_A_ROW, GitHub, GitHubOutage
from verifier.queue.tracked_repos import enqueue_new_fixes
from warehouse import discovery

Work = Callable[[], None]
_MAX_RATE_LIMIT_WAIT = 300
"""In seconds. A longer wait is pointless, since the next run is at most an hour away."""


class IngestionRun:
    """One run of ingestion. Its methods do the steps, and `summary` says what they found."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.errors: list[Exception] = []
        self._started_at = datetime.now(UTC)
        self._hours: list[ArchiveHour] = []
        self._counts: Counter[str] = Counter()

    def due_hours(self, since: datetime | None, until: datetime | None) -> list[datetime]:
        """Return the archive's hours to read: the new ones, or those of a backfill."""
        if since:
            since = aware(since)
        if until:
            until = aware(until)
        return hours.due_hours(discovery.hours(self.settings.home), self._started_at, since, until)

    def read_hour(self, client: httpx.Client, hour: datetime) -> None:
        """Download an hour of GH Archive and store its hints. If that fails, the hour is `late`."""
        url = self.settings.archive_url.get_secret_value()
        try:
            reading = hours.download(client, url, hour, self._started_at)
        except TransientError as error:
            late = ArchiveHour(hour=hour, status="late", reason=redact(str(error)))
            record_hour(hours.HourReading(late, []), self.settings)
            raise
        stored = record_hour(reading, self.settings)
        self._hours.append(stored)
        events = counted(stored.events, "event")
        reporter.get().say(f"{hour:%Y-%m-%d %H}h: {stored.status}, {events}")

    def connect_to_github(self) -> GitHub:
        """Return a client that waits only briefly for a rate limit, and keeps `github_reserve`."""
        reserve = self.settings.github_reserve
        return GitHub(self.settings, patience=_MAX_RATE_LIMIT_WAIT, reserve=reserve)

    def search_github(self, github: GitHub) -> None:
        """Add the results of the configured searches to the pool of repositories."""
        repository_filter.search(github, self.settings)

    def look_up_repositories(self, github: GitHub) -> None:
        """Decide, for each repository that is due, whether to track it."""
        for repo in repository_filter.filter_due_repositories(
            github, judge_for(self.settings), self.settings
        ):
            self._counts["looked_up"] += 1
            if repo.status == "tracked":
                self._counts["admitted"] += 1
            reporter.get().say(f"{repo.repo}: {repo.status} ({repo.reason})")

    def tracked_repositories(self) -> list[tuple[Repo, list[int]]]:
        """Return each repository to sweep, with the pull requests that are to be read again."""
        unread = discovery.unread_pulls(self.settings.home)
        return [(repo, unread.get(repo.repo, [])) for repo in discovery.tracked(self.settings.home)]

    def sweep(self, github: GitHub, repo: Repo, unread_pulls: list[int]) -> None:
        """Store a tracked repository's new fixes as candidates."""
        for candidate in enqueue_new_fixes(github, repo, unread_pulls, self.settings):
            self._counts["candidates"] += 1
            if candidate.outcome == Outcome.PENDING:
                self._counts["pending"] += 1
            reporter.get().say(f"{candidate.instance_id}: {candidate.outcome} ({candidate.reason})")
        self._counts["swept"] += 1

    def run_each(self, steps: Mapping[str, Work], run_step: Callable[[str, Work], None]) -> None:
        """Run titled steps in turn, and record their errors.

        One failure stops no other step. Several in a row mean that the service is down, and end
        the series. A rate limit, a spending cap or a wrong setting is raised at once.
        """
        failures_in_a_row = 0
        for title, work in steps.items():
            try:
                run_step(title, work)
            except Exception as error:
                if isinstance(error, Paused | UsageError) and not isinstance(error, GitHubOutage):
                    raise
                if isinstance(error, BugquarryError):
                    self._record_error(error)
                else:
                    self._record_error(BugquarryError(f"A bug in Bugquarry, at {title}: {error!r}"))
                failures_in_a_row += 1
                if failures_in_a_row == FAILURES_IN_A_ROW:
                    return
            else:
                failures_in_a_row = 0

    @contextmanager
    def recording_errors(self) -> Iterator[None]:
        """Record an error that ends the block, and let the run go on after it."""
        try:
            yield
        except BugquarryError as error:
            self._record_error(error)

    def summary(self) -> Ingestion:
        """Return what the run has found so far, with its errors as messages."""
        problems = [redact(str(error)) for error in self.errors]
        return Ingestion(
            hours=self._hours,
            looked_up=self._counts["looked_up"],
            admitted=self._counts["admitted"],
            swept=self._counts["swept"],
            candidates=self._counts["candidates"],
            pending=self._counts["pending"],
            problems=problems,
            finished=not problems,
        )

    def _record_error(self, error: Exception) -> None:
        if str(error) not in map(str, self.errors):
            reporter.get().say(str(error))
            self.errors.append(error)
