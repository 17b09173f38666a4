"""Inside a private Airflow: reading a run from the database."""

from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from airflow.models.dagrun import DagRun
from sqlalchemy import select

from airflow_lakeflow.equivalence.embedded.client import RunResult, TaskResult
from airflow_lakeflow.equivalence.embedded.inside import compat
from airflow_lakeflow.equivalence.embedded.inside.parsing import plain


def find_run(session: Any, dag_id: str, run_id: str) -> Any:
    """A DagRun row."""
    return session.scalars(select(DagRun).where(DagRun.dag_id == dag_id, DagRun.run_id == run_id)).one()


def read_run(session: Any, run: Any, log: Callable[[str, int], str]) -> RunResult:
    """A run as plain data. `log` gives the log of a task id and a map index."""
    xcoms: dict[tuple[str, int], dict[str, Any]] = defaultdict(dict)
    for row, value in compat.xcoms_of(run, session):
        xcoms[row.task_id, row.map_index][row.key] = plain(value)
    instances = [
        TaskResult(
            each.task_id,
            each.map_index,
            each.state and str(each.state),
            each.try_number,
            xcoms[each.task_id, each.map_index],
            log(each.task_id, each.map_index),
            _in_utc(each.start_date),
            _in_utc(each.end_date),
            each.pid,
        )
        for each in run.get_task_instances(session=session)
    ]
    return RunResult(
        run.dag_id,
        run.run_id,
        str(run.state),
        sorted(instances, key=lambda each: each[:2]),
        _in_utc(run.logical_date),
        (_in_utc(run.data_interval_start), _in_utc(run.data_interval_end)),
        str(run.run_type),
        dict(run.conf or {}),
    )


def _in_utc(moment: datetime | None) -> datetime | None:
    return moment and moment.astimezone(UTC)
