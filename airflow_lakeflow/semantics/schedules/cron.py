"""The wall times that a cron expression matches, whichever way it is spelt."""

from calendar import monthrange
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
ALL_YEARS = range(1970, 2200)


class Cron(NamedTuple):
    """The values that each field allows, in order. Sunday is 1. One of `days` and `weekdays` is empty."""

    seconds: Sequence[int]
    minutes: Sequence[int]
    hours: Sequence[int]
    days: Sequence[int]
    months: Sequence[int]
    weekdays: Sequence[int]
    years: Sequence[int]
    before_last: int | None = None
    """`L-n` in the day of month; 0 for `L`."""
    nearest_weekday: bool = False
    """`W`."""
    nth: int = 0
    """`#n` in the day of week; -1 for `L`."""
    ignored: tuple[str, ...] = ()
    """Terms of which Quartz reads only the beginning, or nothing."""

    def days_in(self, year: int, month: int) -> Sequence[int]:
        """The days of one month that the two day fields allow."""
        monday_based, length = monthrange(year, month)

        def weekday(day: int) -> int:
            return (monday_based + day) % 7 + 1

        if self.weekdays:
            days = [day for day in range(1, length + 1) if weekday(day) in self.weekdays]
            return days[-1:] if self.nth < 0 else days[self.nth - 1 : self.nth] if self.nth else days
        days = list(self.days) if self.before_last is None else [length - self.before_last]
        if self.nearest_weekday and (day := days[0]) > 0:
            if month == 2 and day > length and 1 in self.months:
                return ()  # From January, Quartz steps to a day that February lacks and lands in March.
            saturday, sunday = 2 if day == 1 else -1, -2 if day == length else 1
            days = [day + {7: saturday, 1: sunday}.get(weekday(day), 0)]
        return [day for day in days if 1 <= day <= length]


def consecutive(values: Sequence[int]) -> list[list[int]]:
    """A field's values, grouped into unbroken runs."""
    return [[value for _, value in run] for _, run in groupby(enumerate(values), lambda p: p[1] - p[0])]
