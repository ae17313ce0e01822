"""Which of GH Archive's hours are due, and reading one from the archive or from a file."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

import httpx
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt

from bugquarry.errors import InputError, TransientError
from bugquarry.progress import reporter
from bugquarry.records import ArchiveHour, Hint
from bugquarry.secrets import redact, url_below
from bugquarry.text import counted
from miners.archive.events import decode_events
from miners.archive.hints import WEIGHTS, RepoRanking
from miners.archive.lines import GzipLines

HOUR = timedelta(hours=1)
RETRY_PERIOD = timedelta(hours=24)
"""For so long after its start, an hour that is absent or cut short is tried again."""
MAX_CATCH_UP = timedelta(days=30)
FIRST_HOUR = datetime(2011, 2, 12, tzinfo=UTC)
_DOWNLOAD_TRIES = 3
_BROKE_OFF = "the download broke off"
_ABSENT_STATUSES = (403, 404, 410)
"""S3 answers 403 for a file that it lacks."""


class HourReading(NamedTuple):
    """An hour's counts, and the repositories that its events suggest."""

    hour: ArchiveHour
    hints: list[Hint]


class _HourAbsent(Exception):
    """The archive works, and does not have this hour."""


class _DownloadFailed(Exception):
    """One try at a download failed. If it broke off midway, `partial` is what arrived."""

    def __init__(self, cause: str, partial: HourReading | None = None) -> None:
        super().__init__(cause)
        self.partial = partial


def due_hours(
    known: list[ArchiveHour], now: datetime, since: datetime | None, until: datetime | None
) -> list[datetime]:
    """Return the hours to read: the new ones, then those to try again.

    With `since`, it is a backfill: every hour up to `until` that has not been read to its end.
    """
    last = _start_of_hour(now) - HOUR
    if since:
        if until:
            last = min(last, _start_of_hour(until - timedelta.resolution))
        first = max(_start_of_hour(since), FIRST_HOUR)
        complete = {reading.hour for reading in known if reading.whole}
        return [hour for hour in _hours_between(first, last) if hour not in complete]

    earlier = [reading.hour for reading in known if reading.hour <= last]
    first = max(earlier) + HOUR if earlier else last
    if last - first > MAX_CATCH_UP:
        remedy = f"For the hours between, run `bugquarry ingest --since {first:%Y-%m-%dT%H}`."
        reporter.get().say(f"The last hour read is over {MAX_CATCH_UP.days} days old. {remedy}")
        first = last
    retries = [each.hour for each in known if each.hour < first and _needs_retry(each, now)]
    return _hours_between(first, last) + retries


def download(client: httpx.Client, base_url: str, hour: datetime, now: datetime) -> HourReading:
    """Download and read an hour. If every try breaks off, return the fullest reading.

    Raises `TransientError` if the archive itself fails, which says nothing about this hour.
    """
    url = url_below(base_url, f"{hour:%Y-%m-%d}-{hour.hour}.json.gz")
    readings: list[HourReading] = []

    def try_once() -> HourReading:
        try:
            return _download_once(client, url, hour)
        except _DownloadFailed as failure:
            if failure.partial:
                readings.append(failure.partial)
            raise

    retrying = Retrying(
        retry=retry_if_exception_type(_DownloadFailed),
        stop=stop_after_attempt(_DOWNLOAD_TRIES),
        reraise=True,
    )
    try:
        readings.append(retrying(try_once))
    except _HourAbsent as absence:
        return _absent(hour, now, str(absence))
    except _DownloadFailed as failure:
        if not readings:
            problem = f"{redact(url)} cannot be fetched: {failure}."
            raise TransientError(f"{problem} Check archive_url.") from None
    return max(readings, key=lambda reading: (reading.hour.events, reading.hour.whole))


def read_file(path: Path) -> HourReading:
    """Read an hour from a downloaded file, whose name says which hour it is."""
    try:
        with path.open("rb") as file:
            return read_hour(hour_of(path), iter(partial(file.read, 1 << 20), b""))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None


def hour_of(path: Path) -> datetime:
    """Return the hour in a file name such as 2025-01-31-9.json.gz."""
    match = re.search(r"(?<!\d)(\d{4})-(\d\d)-(\d\d)-(\d\d?)(?!\d)", path.name)
    if match:
        year, month, day, hour = map(int, match.groups())
        with suppress(ValueError):
            return datetime(year, month, day, hour, tzinfo=UTC)
    remedy = "Name it as GH Archive does, such as 2025-01-31-9.json.gz."
    raise InputError(f"The name of {path} does not say its hour. {remedy}")


def read_hour(hour: datetime, chunks: Iterable[bytes]) -> HourReading:
    """Count the events in an hour's bytes, and rank the repositories that they mention."""
    stream = _InterruptibleStream(chunks)
    lines = GzipLines(stream)
    ranking = RepoRanking()
    events = 0
    bad_lines = 0
    for block in lines:
        for event in decode_events(block):
            if event is None:
                bad_lines += 1
                continue
            events += 1
            if event.type in WEIGHTS:
                ranking.add(event)

    problems = []
    if stream.broke_off:
        problems.append(_BROKE_OFF)
    elif lines.damage:
        problems.append(lines.damage)
    elif not events:
        problems.append("it holds no event")
    is_whole = not problems
    if bad_lines:
        problems.append(f"{counted(bad_lines, 'line')} cannot be read")
    counts = ArchiveHour(
        hour=hour,
        status="damaged" if problems else "read",
        events=events,
        merged_prs=ranking.merges,
        bad_lines=bad_lines,
        whole=is_whole,
        reason="; ".join(problems),
    )
    return HourReading(counts, ranking.best(hour))


class _InterruptibleStream:
    """Chunks that simply end if the connection is lost, so that what arrived can be used."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = chunks
        self.broke_off = False

    def __iter__(self) -> Iterator[bytes]:
        try:
            yield from self._chunks
        except httpx.TransportError:
            self.broke_off = True


def _download_once(client: httpx.Client, url: str, hour: datetime) -> HourReading:
    try:
        with client.stream("GET", url) as response:
            status = response.status_code
            if status in _ABSENT_STATUSES:
                raise _HourAbsent(f"the archive answers {status}")
            if not response.is_success or "html" in response.headers.get("content-type", ""):
                raise _DownloadFailed(f"it answers {status}, with no events")
            reading = read_hour(hour, response.iter_raw())
    except httpx.HTTPError as error:
        raise _DownloadFailed(str(error) or type(error).__name__) from None
    if reading.hour.reason.startswith(_BROKE_OFF):
        raise _DownloadFailed(_BROKE_OFF, partial=reading)
    return reading


def _absent(hour: datetime, now: datetime, reason: str) -> HourReading:
    if now - hour < RETRY_PERIOD:
        return HourReading(ArchiveHour(hour=hour, status="late", reason=reason), [])
    return HourReading(ArchiveHour(hour=hour, status="missing", reason=reason), [])


def _needs_retry(reading: ArchiveHour, now: datetime) -> bool:
    if reading.status == "late":
        return True
    return not reading.whole and now - reading.hour < RETRY_PERIOD


def _start_of_hour(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(minute=0, second=0, microsecond=0)


def _hours_between(first: datetime, last: datetime) -> list[datetime]:
    """Return the hours from `first` to `last`, both included."""
    return [first + number * HOUR for number in range((last - first) // HOUR + 1)]
