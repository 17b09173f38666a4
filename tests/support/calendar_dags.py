"""DAG files for tests of triggers."""

import json

from airflow_lakeflow.translate.options import Options
from airflow_lakeflow.translate.planner import plan_jobs
from airflow_lakeflow.translate.printing.source import print_source
from tests.support.jobs import task

WORK = task("work", parameters={})

# An embedded Airflow makes only manual runs.
AS_IF_SCHEDULED = """
def as_if_scheduled(context):
    context["dag_run"].run_type = "scheduled"

for each in dag.tasks:
    each._pre_execute_hook = as_if_scheduled
"""


def sources(jobs, folder, *, scheduled=False, **options):
    """Each job's DAG file. A wait looks five times a second."""
    found = []
    for plan in plan_jobs(jobs, Options(**options)):
        assert plan.nodes, plan.findings
        for node in plan.nodes:
            if node.id == "lakeflow.wait":
                node.arguments["poll_seconds"] = 0.2
        found.append(print_source(plan, folder) + AS_IF_SCHEDULED * scheduled)
    return found


def own_dag(settings, body, *, schedule=None, scheduled=False):
    """A user's DAG, named after a job. In its indented `body`, `group` and `operator` stand for that job."""
    source = f"""
from datetime import UTC, datetime
from functools import partial

from airflow_lakeflow import LakeflowRunNowOperator, LakeflowTaskGroup
from airflow_lakeflow.operators.gate import LakeflowGate
from airflow_lakeflow.spec.loading import job_from_settings
from airflow_lakeflow.version_compat import DAG

group = partial(LakeflowTaskGroup, job_from_settings({settings!r}))
operator = partial(LakeflowRunNowOperator, job_name={settings["name"]!r})
with DAG({settings["name"]!r}, schedule={schedule!r}, start_date=datetime(2024, 1, 1, tzinfo=UTC)) as dag:
    {body.strip()}
"""
    return source + AS_IF_SCHEDULED * scheduled


def connect(cluster, workspace, conn_id):
    fields = json.loads(workspace.environment(conn_id)[f"AIRFLOW_CONN_{conn_id.upper()}"])
    cluster.add_connection(conn_id, **fields | {"extra": json.dumps(fields["extra"])})


def resolved(run, task_id="work"):
    """The parameters that a notebook task was given."""
    return run.task(task_id).xcoms["lakeflow"]["resolved"]["base_parameters"]
