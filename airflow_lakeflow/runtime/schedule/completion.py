"""The event with which a job's DAG tells the DAGs that wait for it that a run has ended."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from airflow_lakeflow.contract import WAIT
from airflow_lakeflow.runtime.context import RunContext, running
from airflow_lakeflow.runtime.schedule.run_trigger import firing_of, scheduled_tick
from airflow_lakeflow.semantics.references.time_parts import time_part
from airflow_lakeflow.version_compat import skip_task, task_states

if TYPE_CHECKING:
    from airflow_lakeflow.operators.calendar import LakeflowCompletionOperator


def announce(operator: LakeflowCompletionOperator, context: Any) -> None:
    """Fill in the event, with the fields of the Jobs API's `CompletedJob`."""
    with running(operator, context) as run:
        if WAIT in context["dag"].task_dict and not firing_of(run):
            skip_task("No trigger fired, so the job did not run.")
        if run.job.backend == "databricks":
            _skip_if_lakeflow_ran(run)
        [result] = operator.upstream_task_ids
        succeeded = task_states(context, result).get(-1) == "success"
        completion = {
            "job_id": str(run.job.job_id or ""),
            "run_id": str(run.run_id),
            "termination_code": "SUCCESS" if succeeded else "RUN_EXECUTION_ERROR",
            "completion_time": time_part(datetime.now(UTC), "iso_datetime"),
        }
        context["outlet_events"][operator.outlets[0]].extra = {
            "asset": operator.asset,
            "completion": completion,
        }


def _skip_if_lakeflow_ran(run: RunContext) -> None:
    """Tasks that were skipped for that reason look like excluded ones, and so like a successful job."""
    from airflow_lakeflow.runtime.databricks.lookups import workspace_of
    from airflow_lakeflow.runtime.databricks.one_owner import saved_jobs, skip_if_lakeflow_ran

    if scheduled := scheduled_tick(run):
        client = workspace_of(run.job).client
        for saved in saved_jobs(run, client):
            skip_if_lakeflow_ran(client, saved, *scheduled)
