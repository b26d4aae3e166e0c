"""Times as people type them."""

import re
from datetime import UTC, date, datetime, timedelta

from clubhaul.errors import InputError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def parse_time(text: str, option: str, now: datetime | None = None) -> datetime:
    """A date or a time in ISO 8601, in UTC unless it has an offset; `now`; or an age such as 90m or 1d12h."""
    cleaned = text.strip()
    try:
        if cleaned == "now" or re.fullmatch(r"(\d+[smhdw])+", cleaned):
            seconds = sum(int(count) * _UNITS[unit] for count, unit in re.findall(r"(\d+)(\w)", cleaned))
            return (now or datetime.now(UTC)) - timedelta(seconds=seconds)
        time = datetime.fromisoformat(cleaned.upper())
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise InputError(
            f"{option} {text[:80]!r} is not a time. Write 2026-03-01, 2026-03-01T14:30:00Z, or an age like 90m or 2d."
        ) from None


def parse_end(text: str, option: str, now: datetime | None = None) -> datetime:
    """For a time up to which events count."""
    return end_of_second(parse_time(text, option, now))


def parse_until(text: str, option: str, now: datetime | None = None) -> datetime:
    """For the end of a range, in which a date counts whole."""
    try:
        return datetime.combine(date.fromisoformat(text.strip().upper()), datetime.max.time(), UTC)
    except ValueError:
        return parse_end(text, option, now)


def end_of_second(time: datetime) -> datetime:
    """The log shows whole seconds, and a time copied from it should include the event beside it."""
    return time if time.microsecond else time.replace(microsecond=999999)


def exact_time(end: datetime) -> str:
    """What `parse_end` reads as the same moment."""
    return show_time(end) if end.microsecond == 999999 else end.isoformat().replace("+00:00", "Z")


def show_time(time: datetime) -> str:
    try:
        return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    except OverflowError:
        return time.isoformat()
