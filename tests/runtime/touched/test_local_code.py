"""A person cancels and marks while real code runs on the local backend, on a real scheduler."""

import json

import pytest

from airflow_lakeflow import load_jobs
from tests.support.cluster_stage import scenario
from tests.support.jobs import dag_file, job_settings, task

pytestmark = [pytest.mark.slow, pytest.mark.versions]

# Each task holds a lock for as long as it lives. The first to start never ends by itself.
STEP = """
import fcntl, sys, time
with open(sys.argv[1], "a") as events:
    first = events.tell() == 0
    try:
        fcntl.flock(events, fcntl.LOCK_EX | fcntl.LOCK_NB)
        print(sys.argv[2], file=events, flush=True)
    except BlockingIOError:
        print(sys.argv[2], "beside another task", file=events, flush=True)
    time.sleep(600 if first else 0)
"""


def start_chain(stage):
    """A run of `load >> publish` in which `load` is going."""

    def step(key, *after):
        body = {"python_file": "step.py", "parameters": [str(stage.folder / "events"), key]}
        return task(key, *after, spark_python_task=body, existing_cluster_id="c")

    (stage.folder / "step.py").write_text(STEP)
    (stage.folder / "events").touch()
    spec = stage.folder / "job.json"
    spec.write_text(json.dumps(job_settings(step("load"), step("publish", "load"), name=stage.name)))
    run = stage.start_dag(dag_file(load_jobs(spec).one(), stage.cluster.dags_folder))
    stage.until(lambda: started(stage), "load to start")
    return run


def started(stage):
    return (stage.folder / "events").read_text().splitlines()


@scenario
def test_after_a_cancel_and_only_failed_the_run_is_red_until_all_has_run(stage):
    run = start_chain(stage)
    stage.rest.mark_run(run, "failed")
    assert stage.wait(run).state == "failed"
    stage.rest.clear(run, only_failed=True)
    assert (stage.wait(run).state, started(stage)) == ("failed", ["load", "load"])
    assert (stage.follow_advice(run).state, started(stage)) == ("success", ["load", "load", "publish"])


@scenario
def test_a_child_waits_until_the_code_of_its_marked_parent_has_stopped(stage):
    run = start_chain(stage)
    stage.rest.mark_task(run, "load", "success")
    assert (stage.wait(run).state, started(stage)) == ("success", ["load", "publish"])
