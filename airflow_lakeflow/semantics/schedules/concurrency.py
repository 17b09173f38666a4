"""What becomes of a tick that comes while a job already has as many runs as it may."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple, Self

from airflow_lakeflow.semantics.schedules.fire_times import (
    SECOND,
    Clock,
    last_tick,
    next_tick,
    tick_following,
)

QUEUE_LIMIT = timedelta(hours=48)
GRACE = timedelta(minutes=5)
"""How late a tick still counts as on time. Airflow's scheduler needs slack, as Lakeflow's does."""


class Concurrency(NamedTuple):
    """A job's limit on runs, and whether runs over it wait or are skipped."""

    limit: int = 1
    queue: bool = False

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """Read a job's settings. Assumed: no `queue` block means no queue. Bundles add the block."""
        return cls(settings.get("max_concurrent_runs", 1), bool(settings.get("queue", {}).get("enabled")))

    def room(self, clocks: Sequence[Clock]) -> timedelta:
        """How long runs can last before a tick of one of the clocks has to wait or be skipped."""
        return min(clock.shortest_gap for clock in clocks) * self.limit


def patience(clocks: Sequence[Clock], queue: bool) -> timedelta:
    """How late this package's timetables and waits still start a tick.

    A tick that was missed through an overlap looks like one missed while Airflow restarted. So without a
    queue it is a tenth of the time between ticks, within bounds: a daily job outlasts an upgrade.
    """
    if queue or not clocks:
        return QUEUE_LIMIT
    return min(max(min(clock.shortest_gap for clock in clocks) / 10, GRACE), timedelta(hours=2))


def due_tick(
    clocks: Sequence[Clock], last: datetime | None, now: datetime, late: timedelta
) -> datetime | None:
    """The tick to run after the one at `last`: the latest missed one, if at most `late`, or the next to come.

    Before the first run nothing can have been queued, so only the grace applies.
    """
    following = tick_following(clocks, last) if last else None
    if last and (following is None or following > now):
        return following
    latest = last_tick(clocks, now)
    if latest and now - latest <= (late if last else GRACE):
        return latest
    # Counting from a tick, and not from the wall clock, is right in an hour that happens twice.
    return next_tick(clocks, latest or now - SECOND)


def lakeflow_starts(
    ticks: Sequence[datetime], length: timedelta, concurrency: Concurrency
) -> Iterator[datetime | None]:
    """When Lakeflow starts each tick's run; None if it never does. Assumed: first in, first out."""
    free = list(ticks[:1]) * concurrency.limit
    for tick in ticks:
        if not free or free[0] - tick > (QUEUE_LIMIT if concurrency.queue else timedelta()):
            yield None
            continue
        yield (start := max(tick, free[0]))
        heapq.heapreplace(free, start + length)


def airflow_starts(
    clocks: Sequence[Clock], ticks: Sequence[datetime], length: timedelta, limit: int, late: timedelta
) -> Iterator[datetime | None]:
    """The same for a DAG without catch-up: when a slot frees, only the latest missed tick can have it."""
    free = list(ticks[:1]) * limit
    for tick in ticks:
        start, following = max([tick, *free[:1]]), tick_following(clocks, tick)
        if not free or start - tick > late or (following and following <= start):
            yield None
            continue
        yield start
        heapq.heapreplace(free, start + length)
