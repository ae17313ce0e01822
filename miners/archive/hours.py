"""Which hours are due, and reading one from the archive or from a file."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import httpx

from bugquarry.errors import InputError, TransientError
from bugquarry.progress import reporter
from bugquarry.records import ArchiveHour, Hint
from bugquarry.secrets import redact, url_below
from bugquarry.text import counted
from miners.archive.events import read_lines
from miners.archive.hints import WEIGHTS, Ranking
from miners.archive.lines import Lines

HOUR = timedelta(hours=1)
PATIENCE = timedelta(hours=24)
"""For so long after its start, an absent or cut hour is tried again."""
CATCH_UP = timedelta(days=30)
FIRST_HOUR = datetime(2011, 2, 12, tzinfo=UTC)
_DOWNLOAD_TRIES = 3


class Reading(NamedTuple):
    hour: ArchiveHour
    hints: list[Hint]


def due_hours(
    known: list[ArchiveHour], now: datetime, since: datetime | None, until: datetime | None
) -> list[datetime]:
    """New hours, then retries. A backfill, up to `until`, also retries what was given up."""
    last = _floor(now) - HOUR
    if since:
        end = min(last, _floor(until - timedelta.resolution)) if until else last
        whole = {each.hour for each in known if each.whole}
        return [hour for hour in _span(max(_floor(since), FIRST_HOUR), end) if hour not in whole]
    again = [
        each.hour
        for each in known
        if each.status == "late" or (not each.whole and now - each.hour < PATIENCE)
    ]
    start = max((each.hour for each in known if each.hour <= last), default=last - HOUR) + HOUR
    if last - start > CATCH_UP:
        remedy = f"For the hours between, run `bugquarry ingest --since {start:%Y-%m-%dT%H}`."
        reporter.get().say(f"The last hour read is over {CATCH_UP.days} days old. {remedy}")
        start = last
    return _span(start, last) + [hour for hour in again if hour < start]


def download(client: httpx.Client, base_url: str, hour: datetime, now: datetime) -> Reading:
    """Raises where the archive itself fails, which says nothing of this hour."""
    url = url_below(base_url, f"{hour:%Y-%m-%d}-{hour.hour}.json.gz")
    readings, cause = [], ""
    for _ in range(_DOWNLOAD_TRIES):
        cuts: list[str] = []
        try:
            with client.stream("GET", url) as response:
                if response.status_code in (403, 404, 410):  # S3 says 403 for what it lacks.
                    return _absent(hour, now, f"the archive answers {response.status_code}")
                if response.is_success and "html" not in response.headers.get("content-type", ""):
                    readings.append(read_hour(hour, _until_cut(response, cuts), cuts))
                    if not cuts:
                        break
                cause = f"it answers {response.status_code}, with no events"
        except httpx.HTTPError as error:
            cause = str(error) or type(error).__name__
    if not readings:
        raise TransientError(f"{redact(url)} cannot be fetched: {cause}. Check archive_url.")
    return max(readings, key=lambda reading: (reading.hour.events, reading.hour.whole))


def read_file(path: Path) -> Reading:
    try:
        with path.open("rb") as file:
            return read_hour(hour_of(path), iter(partial(file.read, 1 << 20), b""))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None


def hour_of(path: Path) -> datetime:
    found = re.search(r"(?<!\d)(\d{4})-(\d\d)-(\d\d)-(\d\d?)(?!\d)", path.name)
    try:
        year, month, day, hour = map(int, found.groups() if found else ())
        return datetime(year, month, day, hour, tzinfo=UTC)
    except ValueError:
        remedy = "Name it as GH Archive does, such as 2025-01-31-9.json.gz."
        raise InputError(f"The name of {path} does not say its hour. {remedy}") from None


def read_hour(hour: datetime, chunks: Iterable[bytes], cuts: Iterable[str] = ()) -> Reading:
    """`cuts` holds, once the chunks have run out, whatever ended them early."""
    lines, ranking = Lines(chunks), Ranking()
    events = bad = 0
    for event in chain.from_iterable(map(read_lines, lines)):
        if event is None:
            bad += 1
            continue
        events += 1
        if event.type in WEIGHTS:
            ranking.add(event)
    damage = next(iter(cuts), "") or lines.damage or ("" if events else "it holds no event")
    causes = [damage, f"{counted(bad, 'line')} cannot be read" if bad else ""]
    counts = ArchiveHour(
        hour=hour,
        status="damaged" if damage or bad else "read",
        events=events,
        merged_prs=ranking.merges,
        bad_lines=bad,
        whole=not damage,
        reason="; ".join(filter(None, causes)),
    )
    return Reading(counts, ranking.best(hour))


def _until_cut(response: httpx.Response, cuts: list[str]) -> Iterator[bytes]:
    try:
        yield from response.iter_raw()
    except httpx.TransportError:
        cuts.append("the download broke off")


def _absent(hour: datetime, now: datetime, reason: str) -> Reading:
    late = ArchiveHour(hour=hour, status="late", reason=reason)
    return Reading(late if now - hour < PATIENCE else late.but(status="missing"), [])


def _floor(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(minute=0, second=0, microsecond=0)


def _span(first: datetime, last: datetime) -> list[datetime]:
    return [first + number * HOUR for number in range((last - first) // HOUR + 1)]
