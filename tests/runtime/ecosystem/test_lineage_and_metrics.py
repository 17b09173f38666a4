"""What the real OpenLineage provider and Airflow's metrics backend get, in an Airflow that has both on."""

import json
from pathlib import Path

import pytest

from airflow_lakeflow.version_compat import AIRFLOW_3
from tests.support.embedded import ClearableAirflow
from tests.support.jobs import job, task
from tests.support.on_databricks import GET, REPAIR, RUN_NOW, Workspace, dag_source

pytestmark = pytest.mark.slow

CONTEXT = "OPENLINEAGE_CONTEXT"
CLUSTER = {"spark_version": "15.4.x-scala2.12", "node_type_id": "m5.large", "num_workers": 1}

# This takes the place of StatsD or OpenTelemetry behind Airflow's `Stats`.
RECORDER = f"""
import os
from airflow{".sdk._shared.observability" * AIRFLOW_3}.metrics.base_stats_logger import NoStatsLogger

class Recorder(NoStatsLogger):
    def timing(self, name, dt, tags=None):
        if name.startswith("lakeflow."):
            with open(os.environ["TIMERS"], "a") as file:
                print(name, *map("=".join, tags.items()), sep=",", file=file)

def record(context):
    if {AIRFLOW_3}:
        from airflow.sdk.observability import stats
        stats.initialize(factory=Recorder, export_legacy_names=False)
    else:
        from airflow.stats import Stats
        Stats.instance = Recorder()

for task in dag.tasks:
    if task.role != "gate":
        task.on_execute_callback = [record]
"""


class Observed(Workspace):
    def __init__(self, airflow, folder):
        super().__init__(airflow)
        self.env["TIMERS"] = str(folder / "timers")
        self._events = Path(airflow.home, "events")
        self._events.write_text("")

    def endings(self, task_id):
        """The run in each event that ends a try of a task."""
        events = map(json.loads, self._events.read_text().splitlines())
        own = (event for event in events if event["job"]["name"].endswith(f".{task_id}"))
        return [event | event["run"] for event in own if event["eventType"] in ("COMPLETE", "FAIL")]

    def timers(self):
        return Path(self.env["TIMERS"]).read_text().splitlines()


@pytest.fixture(scope="module")
def airflow():
    with ClearableAirflow() as airflow:
        transport = {"type": "file", "log_file_path": str(airflow.home / "events"), "append": True}
        airflow._environment |= {
            "AIRFLOW__OPENLINEAGE__TRANSPORT": json.dumps(transport),
            "AIRFLOW__OPENLINEAGE__DISABLED": "False",
            "AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT": "30",
            "AIRFLOW__OPENLINEAGE__SPARK_INJECT_PARENT_JOB_INFO": "True",
        }
        yield airflow


@pytest.fixture
def observed(airflow, tmp_path):
    with Observed(airflow, tmp_path) as workspace:
        yield workspace


def parent_in(parameters):
    return json.loads(parameters[CONTEXT])["parent"]


@pytest.mark.versions
def test_each_attempt_is_a_child_of_its_try_and_is_timed_once(observed):
    a = task("a", notebook_task={"notebook_path": "/Shared/a"}, new_cluster=CLUSTER, max_retries=1)
    observed.script("a", attempts=["failed", "success"])
    source = dag_source(job(a), task_outlets={"a": "file://lake/orders"}, deferrable=False)
    assert observed.run(source + RECORDER).state == "success"

    endings, requests, runs = observed.endings("a"), observed.submitted("a"), observed.runs()
    assert [event["eventType"] for event in endings] == ["FAIL", "COMPLETE"]
    assert "file://lake/orders" in str(endings[1]["facets"]["airflow"]["task"]["outlets"])
    # The provider's release for Airflow 2.11 makes no output of any operator's dataset.
    outputs = [(each["namespace"], each["name"]) for each in endings[1]["outputs"]]
    assert outputs == [("file://lake", "/orders")] or not AIRFLOW_3
    for event, request, run in zip(endings, requests, runs, strict=True):
        facets, found = event["facets"], observed.call(f"GET 2.2/{GET}", run_id=run.run_id)
        query = facets["externalQuery"]
        assert (query["externalQueryId"], query["source"]) == (str(run.run_id), "databricks://127.0.0.1")
        assert facets["lakeflow_run"]["runPageUrl"] == found["run_page_url"]
        parent = parent_in(request["task"]["notebook_task"]["base_parameters"])
        spark = request["task"]["new_cluster"]["spark_conf"]
        assert parent["run"]["runId"] == spark["spark.openlineage.parentRunId"] == event["runId"]
        assert parent["job"]["name"] == event["job"]["name"]
        assert parent["root"]["run"]["runId"] == facets["parent"]["run"]["runId"]
    assert "externalQuery" not in observed.endings("lakeflow.end")[0]["facets"]

    assert observed.timers() == [
        f"lakeflow.task.{phase}_duration,dag_id=job,task_id=a,task_key=a,state={state}"
        for state in ("FAILED", "SUCCESS")
        for phase in ("queue", "setup", "run")
    ]


def test_a_saved_job_gets_the_parent_and_a_repair_times_only_its_own_attempts(observed):
    spec = job(task("a"), task("b", "a"), name="whole")
    observed.add_job(spec.settings)
    observed.script("b", attempts=["failed", "success"])
    run = observed.clear(observed.run(dag_source(spec, mode="job") + RECORDER))
    assert run.state == "success"

    endings, requests = observed.endings("whole"), observed.received(RUN_NOW) + observed.received(REPAIR)
    assert [parent_in(each["job_parameters"])["run"]["runId"] for each in requests] == [
        event["runId"] for event in endings
    ]
    assert [event["facets"]["lakeflow_run"]["runId"] for event in endings] == [
        str(observed.runs()[0].run_id)
    ] * 2
    timed = [name.replace(",dag_id=whole,task_id=whole", "") for name in observed.timers()]
    assert sorted(name for name in timed if ".run_duration" in name) == [
        "lakeflow.job.run_duration,state=FAILED",
        "lakeflow.job.run_duration,state=SUCCESS",
        "lakeflow.task.run_duration,task_key=a,state=SUCCESS",
        "lakeflow.task.run_duration,task_key=b,state=FAILED",
        "lakeflow.task.run_duration,task_key=b,state=SUCCESS",
    ]


def test_a_mirror_names_each_tasks_run_and_times_nothing_twice(observed):
    spec = job(task("a", max_retries=1), task("b", "a"), name="mirrored")
    observed.add_job(spec.settings)
    observed.script("a", attempts=["failed", "failed", "success"])
    run = observed.clear(observed.run(dag_source(spec, mode="mirror") + RECORDER), only_failed=True)
    assert observed.clear(run, ["lakeflow.end"]).state == "success"

    [made], [request], [start] = (
        observed.runs(),
        observed.received(RUN_NOW),
        observed.endings("lakeflow.start"),
    )
    assert parent_in(request["job_parameters"])["run"]["runId"] == start["runId"]
    assert start["facets"]["lakeflow_run"]["runId"] == str(made.run_id)
    assert observed.endings("b")[-1]["facets"]["lakeflow_run"]["runId"] == str(made["b"].run_id)
    timed = [name.split(",", 2)[2] for name in observed.timers() if ".run_duration" in name]
    assert sorted(timed) == [
        *["task_id=a,task_key=a,state=FAILED"] * 2,
        "task_id=a,task_key=a,state=SUCCESS",
        "task_id=b,task_key=b,state=SUCCESS",
        "task_id=lakeflow.end,state=FAILED",
        "task_id=lakeflow.end,state=SUCCESS",
    ]
