"""Java's time zone ids, and the moments at which a zone's clocks change."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

# java.time.ZoneId.SHORT_IDS. Several are not what they seem: BST is Bangladesh, and EST has no summer time.
_SHORT_IDS = {
    "ACT": "Australia/Darwin",
    "AET": "Australia/Sydney",
    "AGT": "America/Argentina/Buenos_Aires",
    "ART": "Africa/Cairo",
    "AST": "America/Anchorage",
    "BET": "America/Sao_Paulo",
    "BST": "Asia/Dhaka",
    "CAT": "Africa/Harare",
    "CNT": "America/St_Johns",
    "CST": "America/Chicago",
    "CTT": "Asia/Shanghai",
    "EAT": "Africa/Addis_Ababa",
    "ECT": "Europe/Paris",
    "EST": "Etc/GMT+5",
    "HST": "Etc/GMT+10",
    "IET": "America/Indiana/Indianapolis",
    "IST": "Asia/Kolkata",
    "JST": "Asia/Tokyo",
    "MIT": "Pacific/Apia",
    "MST": "Etc/GMT+7",
    "NET": "Asia/Yerevan",
    "NST": "Pacific/Auckland",
    "PLT": "Asia/Karachi",
    "PNT": "America/Phoenix",
    "PRT": "America/Puerto_Rico",
    "PST": "America/Los_Angeles",
    "SST": "Pacific/Guadalcanal",
    "VST": "Asia/Ho_Chi_Minh",
}
_OFFSET = r"GMT([+-])([01]?[0-9]|2[0-3])(?::?([0-5][0-9]))?"
_SPAN_SECONDS = 365 * 86_400
_STRIDE = timedelta(days=6)
"""No zone changes its clocks twice within this."""


class ScheduleError(ValueError):
    """A cron expression or a time zone that Lakeflow would refuse. The message names the fix."""


class ClockChange(NamedTuple):
    """The wall times from `start` up to `end` never happen (`forward`) or happen twice."""

    start: datetime
    end: datetime
    forward: bool


@lru_cache(maxsize=1024)
def java_zone(zone_id: str) -> tzinfo:
    """The zone that `java.util.TimeZone` means by an id. Raises `ScheduleError` if it knows none."""
    if offset := re.fullmatch(_OFFSET, zone_id):
        sign, hours, minutes = offset.groups()
        return timezone(int(f"{sign}1") * timedelta(hours=int(hours), minutes=int(minutes or 0)))
    try:
        # Java's ids start with a capital, which also keeps out `localtime` and `posix/...`.
        if zone_id[:1].isupper():
            return ZoneInfo(_SHORT_IDS.get(zone_id, zone_id))
    except (KeyError, ValueError, OSError):
        pass
    raise ScheduleError(f"{zone_id!r} is not a Java time zone id; {_suggestion(zone_id)}.")


def _suggestion(zone_id: str) -> str:
    from difflib import get_close_matches
    from zoneinfo import available_timezones

    if re.fullmatch(_OFFSET, offset := "GMT" + zone_id.upper().removeprefix("UTC").removeprefix("GMT")):
        return f"write {offset!r}"
    known = {name.lower(): name for name in (*available_timezones(), *_SHORT_IDS) if name[0].isupper()}
    close = get_close_matches(zone_id[:64].lower().strip(), known, n=1, cutoff=0.8)
    return f"write {known[close[0]]!r}" if close else "use one such as UTC, Europe/London or GMT+02:00"


def clock_changes(zone: tzinfo, start: datetime, end: datetime) -> Iterator[ClockChange]:
    """The changes between two moments, earliest first."""
    first, last = int(start.timestamp()), int(end.timestamp())
    for span in range(first // _SPAN_SECONDS, last // _SPAN_SECONDS + 1):
        yield from (change for second, change in _changes_in(zone, span) if first < second <= last)


@lru_cache(maxsize=8192)
def _changes_in(zone: tzinfo, span: int) -> list[tuple[int, ClockChange]]:
    """Searched in fixed spans, since an estate has thousands of schedules in a handful of zones."""

    def offset(second: int) -> timedelta:
        return datetime.fromtimestamp(second, zone).utcoffset() or timedelta()

    found, last, stride = [], (span + 1) * _SPAN_SECONDS, int(_STRIDE.total_seconds())
    for low in range(span * _SPAN_SECONDS, last, stride):
        high = min(low + stride, last)
        before, after = offset(low), offset(high)
        if before == after:
            continue
        second = low + bisect_left(range(low, high), True, key=lambda time: offset(time) != before)
        moment = datetime.fromtimestamp(second, UTC).replace(tzinfo=None)
        change = ClockChange(moment + min(before, after), moment + max(before, after), after > before)
        found.append((second, change))
    return found


@lru_cache(maxsize=1024)
def changing_hours(zone: tzinfo) -> frozenset[int]:
    """The hours of the day that a clock change touches under the zone's present and announced rules."""
    # Fixed years, so that a job's translation does not depend on the day it is made.
    changes = clock_changes(zone, datetime(2024, 1, 1, tzinfo=UTC), datetime(2034, 1, 1, tzinfo=UTC))
    quarter = timedelta(minutes=15)
    return frozenset(
        (change.start + step * quarter).hour
        for change in changes
        for step in range((change.end - change.start) // quarter)
    )
