"""Lengths of time as people type them, and the intervals of a backfill."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count
from typing import NamedTuple

from airflow_lakeflow import wording
from airflow_lakeflow.semantics.references.time_parts import shifted

_SECONDS = {"week": 604_800, "day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
_SPELLINGS = {
    "second": "s sec secs second seconds",
    "minute": "m min mins minute minutes",
    "hour": "h hr hrs hour hours hourly",
    "day": "d day days daily",
    "week": "w week weeks weekly",
    "month": "mo month months monthly",
    "year": "y year years yearly",
}
_UNITS = {word: unit for unit, words in _SPELLINGS.items() for word in words.split()}
_PART = r"\s*([0-9]{1,7}(?:\.[0-9]{1,3})?)?\s*([a-z]++)"


class Interval(NamedTuple):
    """A number of months or of seconds. Months differ in length, so the two do not convert."""

    amount: int
    unit: str

    def __str__(self) -> str:
        if self.unit == "second":
            return duration_text(timedelta(seconds=self.amount))
        return wording.count(self.amount, "month")

    def starts(self, start: datetime, end: datetime) -> Iterator[datetime]:
        """The start of each interval, up to and including `end`. Months keep their day if they can."""
        for number in count():
            try:
                moment = shifted(start, number * self.amount, self.unit)
            except (OverflowError, ValueError):
                return
            if moment > end:
                return
            yield moment


def read_interval(text: str) -> Interval | None:
    """Read `90m`, `1h 30m`, `2 days`, `weekly` or `1mo`. None if it is none of these, or is zero."""
    # A capital M means months to some and minutes to others.
    if re.search(r"[0-9 ]M\b", text) or not re.fullmatch(f"(?:{_PART})+", text := text.strip().lower()):
        return None
    parts = [(float(number or 1), _UNITS.get(word, "")) for number, word in re.findall(_PART, text)]
    for unit, sizes in (("second", _SECONDS), ("month", {"month": 1, "year": 12})):
        if all(name in sizes for _, name in parts):
            total = round(sum(number * sizes[name] for number, name in parts), 3)
            return Interval(int(total), unit) if total and total == int(total) else None
    return None


def duration_text(length: timedelta) -> str:
    """In the largest unit that it fills exactly: `90 minutes`, `2 days`."""
    seconds = int(length.total_seconds())
    unit, size = next((unit, size) for unit, size in _SECONDS.items() if seconds % size == 0)
    return wording.count(seconds // size, unit)
