"""The parts of a time that a reference can name. They are always in UTC."""

from calendar import monthrange
from datetime import UTC, datetime, timedelta


def shifted(time: datetime, amount: int, unit: str) -> datetime:
    """Move a time by whole units. Assumed: a day past the end of the month becomes its last day."""
    if unit not in ("month", "year"):
        return time + timedelta(**{f"{unit}s": amount})
    year, month = divmod(time.year * 12 + time.month - 1 + amount * (12 if unit == "year" else 1), 12)
    return time.replace(year=year, month=month + 1, day=min(time.day, monthrange(year, month + 1)[1]))


def time_part(time: datetime, part: str) -> str:
    """Spell one part of a time. Assumed: no zero padding, Monday is 1, and milliseconds with a `Z`."""
    time = time.astimezone(UTC)
    match part:
        case "iso_date":
            return time.date().isoformat()
        case "iso_datetime":
            return f"{time:%Y-%m-%dT%H:%M:%S}.{time.microsecond // 1000:03}Z"
        case "iso_weekday":
            return str(time.isoweekday())
        case "is_weekday":
            return "true" if time.isoweekday() <= 5 else "false"
        case "timestamp_ms":
            return str(round(time.timestamp() * 1000))
    return str(getattr(time, part))
