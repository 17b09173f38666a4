"""The MWAA class, workers and schedulers that a load needs."""

from collections.abc import Sequence
from datetime import timedelta
from math import ceil
from typing import Any, NamedTuple

from airflow_lakeflow.migration.capacity.demand import DAY_MINUTES, WEEK_MINUTES, Horizon
from airflow_lakeflow.migration.capacity.load import Series
from airflow_lakeflow.migration.capacity.prices import MwaaClass, Prices
from airflow_lakeflow.wording import count, utc_text

BLOCK_MINUTES = 15
"""A worker that is needed within such a block is taken to be paid for all of it."""
_CHART_MINUTES = 60


class Fit(NamedTuple):
    """What one class needs for the load, which is split evenly if one environment cannot hold it."""

    name: str
    environments: int
    workers: int
    """At the peak, in each environment."""
    schedulers: int
    extra_worker_hours: float
    extra_scheduler_hours: float
    monthly: float
    """Without storage, which is the same for every class."""
    limit: str
    """Why one environment is too few, or ""."""


class Sizing(NamedTuple):
    """Each class's fit, and the choice: the fewest environments, then the lowest price."""

    dags: int
    series: Series
    fits: list[Fit]

    @property
    def chosen(self) -> Fit | None:
        """None if there is no DAG to host."""
        return min(self.fits, key=lambda fit: (fit.environments, fit.monthly), default=None)


def size(dags: int, series: Series, prices: Prices) -> Sizing:
    """Try every class."""
    blocks = _highest(series.slots, BLOCK_MINUTES)
    classes = prices.mwaa.classes.items() if dags else ()
    days, waits = prices.assumptions.days_per_month, max(series.waits)
    return Sizing(dags, series, [_fit(name, kind, dags, blocks, waits, days) for name, kind in classes])


def _fit(name: str, kind: MwaaClass, dags: int, blocks: list[int], waits: int, days: int) -> Fit:
    needs = {
        "DAG": (dags, kind.dags),
        "worker slot": (max(blocks), kind.tasks_per_worker * kind.max_workers),
        "deferred wait": (waits, kind.waits_per_scheduler * kind.max_schedulers),
    }
    tightest = max(needs, key=lambda what: needs[what][0] / needs[what][1])
    needed, held = needs[tightest]
    environments = ceil(needed / held)
    workers = [max(ceil(slots / environments / kind.tasks_per_worker), 1) for slots in blocks]
    schedulers = max(ceil(waits / environments / kind.waits_per_scheduler), kind.schedulers)
    month = workers[: days * DAY_MINUTES // BLOCK_MINUTES]
    worker_hours = environments * (sum(month) - len(month)) * BLOCK_MINUTES / 60
    scheduler_hours = environments * (schedulers - kind.schedulers) * days * 24
    monthly = (
        environments * kind.per_hour * days * 24 + (worker_hours + scheduler_hours) * kind.extra_per_hour
    )
    limit = f"holds {count(held, tightest)}, and {needed:,} are needed" if environments > 1 else ""
    return Fit(name, environments, max(workers), schedulers, worker_hours, scheduler_hours, monthly, limit)


def _highest(minutes: Sequence[int], step: int) -> list[int]:
    return [max(minutes[at : at + step]) for at in range(0, len(minutes), step)]


def sizing_to_json(sizing: Sizing, horizon: Horizon, *, load_known: bool) -> dict[str, Any]:
    """The form in plan.json. Unless some job's load is known, the peaks are null and not zero."""
    series, chosen = sizing.series, sizing.chosen
    peak_at = series.tasks.index(max(series.tasks))
    monday = peak_at - peak_at % WEEK_MINUTES
    peaks = {
        "peak_tasks": max(series.tasks),
        "peak_deferred": max(series.waits),
        "peak_worker_slots": max(series.slots),
        "peak_at": _time(horizon, peak_at) if max(series.tasks) else None,
        "week": {
            "start": _time(horizon, monday),
            "step_minutes": _CHART_MINUTES,
            "tasks": _highest(series.tasks[monday : monday + WEEK_MINUTES], _CHART_MINUTES),
            "worker_slots": _highest(series.slots[monday : monday + WEEK_MINUTES], _CHART_MINUTES),
        },
    }
    return {
        "dags": sizing.dags,
        "class": chosen and chosen.name,
        "environments": chosen.environments if chosen else 0,
        "workers": chosen and chosen.workers,
        "schedulers": chosen and chosen.schedulers,
        "from": _time(horizon, 0),
        **(peaks if load_known else dict.fromkeys(peaks)),
        "classes": [fit._asdict() | {"monthly": round(fit.monthly, 2)} for fit in sizing.fits],
    }


def _time(horizon: Horizon, minute: int) -> str:
    return utc_text(horizon.start + timedelta(minutes=minute))
