"""A schedule in plain English, made from what Quartz understood and not from how it was spelt."""

from collections.abc import Callable, Sequence
from itertools import pairwise, product

from airflow_lakeflow.semantics.schedules.cron import ALL_YEARS, MONTHS, WEEKDAYS, Cron, consecutive
from airflow_lakeflow.semantics.schedules.fire_times import Clock, Period
from airflow_lakeflow.wording import joined

_ORDINALS = {1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth", -1: "last"}


def in_words(clock: Clock) -> str:
    """For example, "At 06:30:15 on the last Fri of the month (Europe/London)"."""
    if isinstance(clock, Period):
        return str(clock).capitalize()
    cron = clock.cron
    months = "" if len(cron.months) == 12 else "in " + _listed(cron.months, lambda m: MONTHS[m - 1].title())
    years = "" if cron.years == ALL_YEARS else f"in {_listed(cron.years) or 'no year'}"
    text = " ".join(filter(None, (_times(cron), _days(cron), months, years)))
    return f"{text[0].upper()}{text[1:]} ({clock.zone_id})"


def _times(cron: Cron) -> str:
    on_the_minute = tuple(cron.seconds) == (0,)
    if len(cron.hours) * len(cron.minutes) * len(cron.seconds) <= 4:
        times = (f"{h:02}:{m:02}:{s:02}" for h, m, s in product(cron.hours, cron.minutes, cron.seconds))
        return "at " + joined([time[:5] if on_the_minute else time for time in times])
    fields = [("second", cron.seconds, 60), ("minute", cron.minutes, 60), ("hour", cron.hours, 24)]
    parts = [_field(*field) for field in fields[on_the_minute:]]
    while len(parts) > 1 and parts[-1] in ("every minute", "every hour") and parts[-2].startswith("every"):
        parts.pop()
    text = " of ".join(parts)
    return text if text.startswith("every") else f"at {text}"


def _field(unit: str, values: Sequence[int], size: int) -> str:
    if len(values) == size:
        return f"every {unit}"
    steps = {later - earlier for earlier, later in pairwise([*values, values[0] + size])}
    if len(values) > 2 and len(steps) == 1 and not values[0]:
        return f"every {steps.pop()} {unit}s"
    return f"{unit}{'s' * (len(values) > 1)} {_listed(values)}"


def _days(cron: Cron) -> str:
    if cron.weekdays:
        names = _listed(cron.weekdays, lambda day: WEEKDAYS[day - 1].title())
        if cron.nth:
            return f"on the {_ORDINALS[cron.nth]} {names} of the month"
        return "" if len(cron.weekdays) == 7 else f"on {names}"
    if cron.nearest_weekday and cron.before_last == 0:
        return "on the last weekday of the month"
    if cron.before_last is None:
        day = f"day{'s' * (len(cron.days) > 1)} {_listed(cron.days)}"
    else:
        day = f"the day {cron.before_last} before the last" if cron.before_last else "the last day"
    nearest = "the weekday nearest " * cron.nearest_weekday
    return "" if len(cron.days) == 31 else f"on {nearest}{day} of the month"


def _listed(values: Sequence[int], name: Callable[[int], str] = str) -> str:
    parts: list[str] = []
    for run in consecutive(values):
        parts += [f"{name(run[0])} to {name(run[-1])}"] if len(run) > 2 else map(name, run)
    return joined(parts)
