"""The Databricks provider's own operators run against the stand-in, blocking and deferred."""

import pytest

from airflow_lakeflow.runs.result import Result
from airflow_lakeflow.semantics.states import State
from airflow_lakeflow.testing.standin import StandIn
from tests.support.jobs import job_settings, task
from tests.support.plain_dags import plain_dag

pytestmark = pytest.mark.versions

BODY = """
from airflow.providers.databricks.operators.databricks import (
    DatabricksCreateJobsOperator, DatabricksRunNowOperator, DatabricksSubmitRunOperator
)

def notebook(key):
    body = {"notebook_path": "/a"}
    return {"task_key": key, "existing_cluster_id": "c", "notebook_task": body, "max_retries": 0}

quick = {"polling_period_seconds": 0.1}
create = DatabricksCreateJobsOperator(task_id="create", name="made", tasks=[notebook("saved")])
DatabricksRunNowOperator(task_id="by_name", job_name="made", deferrable=True, **quick) << create
DatabricksRunNowOperator(task_id="by_id", job_id=7, job_parameters={"day": "given"}, **quick)
DatabricksSubmitRunOperator(task_id="fails", tasks=[notebook("broken")], **quick)
DatabricksSubmitRunOperator(
    task_id="older_form", existing_cluster_id="c", notebook_task={"notebook_path": "/old"}, **quick
)
"""


def test_the_stock_operators_create_start_and_watch_runs(embedded_airflow):
    with StandIn(seconds=0.3) as standin:
        standin.add_job(job_settings(task("dated"), parameters={"day": "default"}), job_id=7)
        standin.on_task("broken", lambda _: Result(State.FAILED, "ValueError: no rows"))

        run = embedded_airflow.run(plain_dag("stock", BODY), env=standin.environment())

        assert run.states == dict.fromkeys(["create", "by_name", "by_id", "older_form"], "success") | {
            "fails": "failed"
        }
        assert "ValueError: no rows" in run.task("fails").log
        assert sorted(work.task_key for work in standin.executions()) == ["broken", "dated", "saved", "task"]
        assert standin.executions("dated")[0].body["base_parameters"] == {"day": "given"}
        assert {request.status for request in standin.requests} == {200}
