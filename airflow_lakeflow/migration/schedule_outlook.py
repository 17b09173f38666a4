"""A job's next fire times, what clock changes do to them, and which of them each orchestrator runs."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice, takewhile
from typing import Any, NamedTuple

from airflow_lakeflow.semantics.schedules.concurrency import Concurrency, lakeflow_starts
from airflow_lakeflow.semantics.schedules.fire_times import Clock, Period, Schedule, ticks
from airflow_lakeflow.semantics.schedules.triggers import JobTrigger, clocks_of, read_triggers, waits
from airflow_lakeflow.semantics.schedules.zones import clock_changes
from airflow_lakeflow.spec.model import Job
from airflow_lakeflow.wording import utc_text


class Outlook(NamedTuple):
    """The coming ticks of one job."""

    key: str
    triggers: list[JobTrigger]
    clocks: list[Clock]
    after: datetime
    ticks: list[datetime]
    starts: list[tuple[datetime | None, datetime | None]] | None = None
    """Given a run length, when Lakeflow and Airflow start each tick's run; None where one never does."""

    def clock_change_notes(self) -> Iterator[str]:
        """What each clock change up to the last tick does to the schedules."""
        for clock in self.clocks:
            if self.ticks and isinstance(clock, Schedule):
                yield from _clock_change_notes(clock, self.after, self.ticks[-1])

    def to_json(self) -> list[Any]:
        """The fire times; with a run length, each as `{"tick", "lakeflow", "airflow"}`."""
        if self.starts is None:
            return [utc_text(tick) for tick in self.ticks]
        return [
            {"tick": utc_text(tick), "lakeflow": one and utc_text(one), "airflow": other and utc_text(other)}
            for tick, (one, other) in zip(self.ticks, self.starts, strict=True)
        ]


def outlook(job: Job, after: datetime, count: int, run_length: timedelta | None = None) -> Outlook:
    """The next `count` ticks, paused or not. A periodic trigger counts from `after`."""
    triggers = read_triggers(job.settings)
    clocks = [Period(c.interval, c.unit, after) if isinstance(c, Period) else c for c in clocks_of(triggers)]
    times = list(islice(ticks(clocks, after), count))
    if run_length is None:
        return Outlook(job.key, triggers, clocks, after, times)
    concurrency = Concurrency.of(job.settings)
    # A DAG follows the same rule, but one that waits for data has a single slot.
    in_airflow = concurrency._replace(limit=min(concurrency.limit, 1)) if waits(triggers) else concurrency
    lakeflow, airflow = (lakeflow_starts(times, run_length, each) for each in (concurrency, in_airflow))
    return Outlook(job.key, triggers, clocks, after, times, list(zip(lakeflow, airflow, strict=True)))


def _clock_change_notes(schedule: Schedule, after: datetime, until: datetime) -> Iterator[str]:
    for change in clock_changes(schedule.zone, after - timedelta(hours=1), until):
        hit = list(takewhile(change.end.__gt__, schedule.wall_times(change.start)))
        if not hit or hit[-1].replace(tzinfo=schedule.zone, fold=int(not change.forward)) <= after:
            continue
        times = f"{hit[0]:%Y-%m-%d %H:%M:%S}" + (
            f" to {hit[-1]:%H:%M:%S} ({len(hit)} times)" if hit[1:] else ""
        )
        if change.forward:
            yield f"Dropped: {times} does not exist in {schedule.zone_id}, as the clocks go forward."
        else:
            yield f"Moved: {times} comes twice in {schedule.zone_id}, and fires only the second time."
