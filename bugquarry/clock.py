"""Times as users give them."""

from datetime import UTC, datetime

from bugquarry.errors import UsageError


def aware(moment: datetime) -> datetime:
    """A time with no zone is in UTC."""
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def parse_time(flag: str, text: str | None) -> datetime | None:
    """A day, or a day and an hour, also as GH Archive names it: 2025-01-31-9."""
    if not text:
        return None
    day, _, hour = text.rpartition("-")
    try:
        if day.count("-") == 2 and hour.isdecimal() and "T" not in day:
            return aware(datetime.fromisoformat(day).replace(hour=int(hour)))
        return aware(datetime.fromisoformat(text))
    except ValueError:
        raise UsageError(f"{flag} takes a date such as 2025-01-31, not {text}.") from None
