"""Checks against a real workspace. They start serverless runs, and so run only when asked for.

    LAKEFLOW_LIVE_CONN='{"conn_type": "databricks", "host": "...", "password": "..."}' pytest -m live -s

They put notebooks in a new folder under the user's home and save one job, and delete both afterwards. The
same checks always run against the stand-in, which shows that they work and nothing about Databricks.
"""

import json
import os
import time
import uuid
from base64 import b64encode

import pytest

from airflow_lakeflow.hooks.connection import connect
from airflow_lakeflow.runs.decode import run_from_api
from airflow_lakeflow.semantics.states import State
from airflow_lakeflow.workspace import bridge
from airflow_lakeflow.workspace.run_watcher import Watch, Watcher
from tests.support.jobs import condition, job, job_settings, task
from tests.support.on_databricks import Workspace, dag_source

CONNECTION = "AIRFLOW_CONN_DATABRICKS_DEFAULT"
NOTEBOOKS = {
    "make": "dbutils.jobs.taskValues.set('n', 3)",
    "use": "assert dbutils.widgets.get('n') == '3'\nassert dbutils.jobs.taskValues.get('make', 'n', 0) == 3",
    "once": "assert dbutils.widgets.get('repairs') != '0'\nassert dbutils.widgets.get('day') == 'tue'",
}


class Place:
    """A folder of notebooks in a workspace."""

    def __init__(self, connection):
        self.client = connect("databricks_default")
        user = self.client.call("GET", "2.0/preview/scim/v2/Me")["userName"]
        self.name = f"airflow-lakeflow-live-{uuid.uuid4().hex[:8]}"
        self.folder = f"/Users/{user}/{self.name}"
        extra = connection.get("extra", {}) | {"lakeflow_bridge_path": f"{self.folder}/bridge"}
        self.env = {CONNECTION: json.dumps(connection | {"extra": extra})}

    def fill(self):
        self.client.call("POST", "2.0/workspace/mkdirs", {"path": self.folder})
        sources = {name: f"# Databricks notebook source\n{code}\n" for name, code in NOTEBOOKS.items()}
        for name, source in (sources | {"bridge": bridge.source()}).items():
            notebook = {
                "path": f"{self.folder}/{name}",
                "format": "SOURCE",
                "language": "PYTHON",
                "overwrite": True,
            }
            self.client.call(
                "POST", "2.0/workspace/import", notebook | {"content": b64encode(source.encode()).decode()}
            )

    def task(self, key, *after, **parameters):
        body = {"notebook_path": f"{self.folder}/{key}", "base_parameters": parameters}
        return task(key, *after, notebook_task=body, disable_auto_optimization=True)


@pytest.fixture(
    params=[
        pytest.param("live", marks=[pytest.mark.live, pytest.mark.slow]),
        pytest.param("stand-in", marks=pytest.mark.slow),
    ]
)
def place(request, monkeypatch):
    live = request.param == "live"
    if live and "LAKEFLOW_LIVE_CONN" not in os.environ:
        pytest.skip("LAKEFLOW_LIVE_CONN names no workspace")
    with Workspace(run_code=True, excluded="observed") as standin:
        monkeypatch.setenv(CONNECTION, os.environ["LAKEFLOW_LIVE_CONN"] if live else standin.env[CONNECTION])
        made = Place(json.loads(os.environ[CONNECTION]))
        made.readings = ("documented", "observed") if live else ("observed",)
        try:
            made.fill()
            yield made
        finally:
            made.client.call("POST", "2.0/workspace/delete", {"path": made.folder, "recursive": True})


def test_which_reading_of_excluded_the_workspace_follows(place):
    tasks = [condition("check"), condition("yes", "check:true"), condition("no", "check:false")]
    tasks.append(condition("join", "yes:true", "no:true"))
    request = {"run_name": place.name, "idempotency_token": place.name, "tasks": tasks}
    run_id = place.client.start_run("2.2/jobs/runs/submit", request)
    assert place.client.start_run("2.2/jobs/runs/submit", request) == run_id
    watcher = Watcher(place.client, Watch(run_id, timeout=900))
    while (seconds := watcher.step()) is not None:
        time.sleep(seconds)
    states = run_from_api(place.client.get_run(run_id)).states
    assert (states["yes"], states["no"]) == (State.SUCCESS, State.EXCLUDED)
    reading = {State.SUCCESS: "documented", State.EXCLUDED: "observed"}[states["join"]]
    print(f"\n{place.client.url} follows the {reading} reading. Translate with --excluded {reading}.")
    assert reading in place.readings


def test_a_task_value_crosses_the_bridge(place, embedded_airflow):
    spec = job(place.task("make"), place.task("use", "make", n="{{tasks.make.values.n}}"), name=place.name)
    run = embedded_airflow.run(dag_source(spec), env=place.env)
    ended = run.state, run.states["make"], run.states["use"]
    assert ended == ("success",) * 3, [each.log for each in run.instances]


def test_a_clear_repairs_the_saved_jobs_run(place, embedded_airflow):
    tasks = (place.task("make"), place.task("once", "make", repairs="{{job.repair_count}}"))
    settings = job_settings(*tasks, name=place.name, parameters={"day": "mon"})
    job_id = place.client.request("POST", "2.2/jobs/create", settings)["job_id"]
    try:
        source = dag_source(job(*tasks, name=place.name, parameters={"day": "mon"}), mode="job")
        failed = embedded_airflow.run(source, conf={"day": "tue"}, env=place.env)
        repaired = embedded_airflow.clear(failed, env=place.env)
        assert (failed.state, repaired.state) == ("failed", "success"), [
            each.log for each in repaired.instances
        ]
        assert len(list(place.client.items("2.2/jobs/runs/list", "runs", {"job_id": job_id}))) == 1
    finally:
        place.client.call("POST", "2.2/jobs/delete", {"job_id": job_id})
