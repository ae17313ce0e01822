"""Times as users and commits give them."""

from datetime import UTC, datetime

from bugquarry.errors import UsageError

_YEAR_3000 = 32_503_680_000


def from_timestamp(timestamp: int) -> datetime:
    """Return the time of a commit. Some tools write milliseconds, or finer units, for seconds."""
    while timestamp >= _YEAR_3000:
        timestamp //= 1000
    return datetime.fromtimestamp(max(timestamp, 0), UTC)


def aware(moment: datetime) -> datetime:
    """Return the time with a time zone. One that has none is taken to be in UTC."""
    if moment.tzinfo:
        return moment
    return moment.replace(tzinfo=UTC)


def parse_time(flag: str, text: str | None) -> datetime | None:
    """Return the time that a flag gives, in ISO format or as GH Archive does: 2025-01-31-9."""
    if not text:
        return None
    day, _, hour = text.rpartition("-")
    try:
        if day.count("-") == 2 and hour.isdecimal() and "T" not in day:
            return aware(datetime.fromisoformat(day).replace(hour=int(hour)))
        return aware(datetime.fromisoformat(text))
    except ValueError:
        raise UsageError(f"{flag} takes a date such as 2025-01-31, not {text}.") from None
