"""What the embedded Airflow reports about someone's DAG, as plain data."""

from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple


class Sort(StrEnum):
    """The sorts of operator that a comparison tells apart."""

    OURS = "ours"
    OUR_JOB = "our job"
    EMPTY = "empty"
    BRANCH = "branch"
    SHORT_CIRCUIT = "short circuit"
    RUN_NOW = "run now"
    OTHER = "other"


class OperatorFacts(NamedTuple):
    """One task."""

    id: str
    label: str
    """The id without the prefixes of its task groups."""
    operator: str
    sort: Sort
    upstream: tuple[str, ...]
    trigger_rule: str
    retries: int
    mapped: bool
    items_from: str | None
    details: Mapping[str, Any]
    """The arguments that matter for its sort."""
    submits: Mapping[str, Any] | None
    """The Lakeflow task that a stock Databricks operator submits."""
    obstacles: tuple[str, ...]
    """What it does that the model does not cover."""


class DagFacts(NamedTuple):
    """One DAG, with each task after its upstreams."""

    dag_id: str
    tasks: list[OperatorFacts]
    schedule: str | None
    """The timetable's summary, or None if the DAG runs only by hand."""
    clocked: bool
    """Whether the schedule is a matter of time alone."""
    zone: str
    catchup: bool
    max_active_runs: int
    start_date: datetime | None
    end_date: datetime | None
    """Between these two, a scheduled run has all its tasks."""
    obstacles: tuple[str, ...]
