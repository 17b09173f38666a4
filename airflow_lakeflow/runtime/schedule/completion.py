"""The event with which a job's DAG tells the DAGs that wait for it that a run has ended."""

from datetime import UTC, datetime
from typing import Any

from airflow_lakeflow.runtime.entry import running
from airflow_lakeflow.runtime.nodes import Node
from airflow_lakeflow.semantics.references.time_parts import time_part
from airflow_lakeflow.version_compat import skip_task


def announce(node: Node, context: Any, uri: str, asset: Any) -> None:
    """Fill in the asset's event, with the fields of the Jobs API's `CompletedJob`."""
    with running(node, context) as run:
        if run.occasion.waited and not run.occasion.firing:
            skip_task("No trigger fired, so the job did not run.")
        if declined := run.declined():
            skip_task(declined.message)
        [result] = context["task"].upstream_task_ids
        succeeded = run.records.states(result).get(-1) == "success"
        completion = {
            "job_id": str(run.job.job_id or ""),
            "run_id": str(run.run_id),
            "termination_code": "SUCCESS" if succeeded else "RUN_EXECUTION_ERROR",
            "completion_time": time_part(datetime.now(UTC), "iso_datetime"),
        }
        context["outlet_events"][asset].extra = {"asset": uri, "completion": completion}
