"""A real scheduler and triggerer."""

import json
import shutil
import signal
from datetime import UTC, datetime, timedelta

import pytest

from airflow_lakeflow.files import write_atomically
from airflow_lakeflow.spec.loading import job_from_settings, load_jobs
from airflow_lakeflow.testing.standin import StandIn
from tests.support.calendar_dags import WORK, connect, resolved, sources
from tests.support.jobs import QUALITY_GATE, job, job_settings, task
from tests.support.quartz import cron

pytestmark = [pytest.mark.slow, pytest.mark.versions]
LOCAL = {"backend": "local", "stubs": ["work"]}
TRIGGER = {"type": "{{job.trigger.type}}", "time": "{{job.trigger.time.iso_datetime}}"}


def nth_run(cluster, dag_id, position, run_type="scheduled"):
    def found():
        return [run for run in cluster.runs(dag_id) if run.run_type.endswith(run_type)][position:]

    return cluster.until(found, f"run {position} of {dag_id}", 180)[0]


def waiting(cluster, run):
    return cluster.wait(run, lambda now: now.states.get("lakeflow.wait") == "deferred")


def test_a_quartz_dag_fires_at_its_second_and_stops_while_lakeflow_is_live(cluster):
    """https://github.com/apache/airflow/issues/41270 and https://github.com/databricks/cli/issues/1954"""
    schedule = cron("7/12 * * * * ?", "GMT+05:45")
    settings = job_settings(WORK, name="ticks", parameters=TRIGGER, schedule=schedule)
    with StandIn() as workspace:
        job_id = workspace.add_job(settings)
        connect(cluster, workspace, "ticks")
        [source] = sources([job_from_settings(settings)], cluster.dags_folder, conn_id="ticks")
        write_atomically(file := cluster.dags_folder / "ticks.py", source)
        cluster.add(file)
        # Until it is parsed again, the DAG keeps the later tick that it planned while paused.
        file.touch()
        stopped = cluster.wait(nth_run(cluster, "ticks", 0))
        assert (stopped.state, workspace.executions()) == ("failed", [])
        assert "Both calendars are live" in stopped.task("work").log

        paused = {"schedule": schedule | {"pause_status": "PAUSED"}}
        workspace.call("POST 2.2/jobs/update", job_id=job_id, new_settings=paused)
        # A run for a tick that the one before it covered is green too, but does no work.
        [run] = cluster.until(
            lambda: [r for r in cluster.runs("ticks") if r.states["work"] == "success"][:1], "a success"
        )
        cluster.pause("ticks")
        given = workspace.executions()[0].body["base_parameters"]
    for each in (stopped, run):
        assert each.logical_date.second in (7, 19, 31, 43, 55)
        assert each.data_interval == (each.logical_date, each.logical_date)
        assert each.task("work").start >= each.logical_date
    assert (given["type"], given["time"]) == ("periodic", f"{run.logical_date:%Y-%m-%dT%H:%M}:00.000Z")


def test_files_fire_once_survive_a_restart_and_let_a_person_through(cluster):
    folder = "/Volumes/main/raw/in"
    trigger = {"pause_status": "PAUSED", "file_arrival": {"url": folder}}
    parameters = TRIGGER | {"at": "{{job.trigger.file_arrival.location}}"}
    settings = job_settings(WORK, name="files", parameters=parameters, trigger=trigger)
    with StandIn() as workspace:
        workspace.add_job(settings)
        workspace.add_file(f"{folder}/old.csv")
        connect(cluster, workspace, "files")
        file = cluster.dags_folder / "files.py"
        [source] = sources([job_from_settings(settings)], cluster.dags_folder, conn_id="files")
        write_atomically(file, source)
        cluster.add(file)
        first = waiting(cluster, nth_run(cluster, "files", 0))

        cluster.stop("triggerer", signal.SIGKILL)
        workspace.add_file(f"{folder}/day=2/new.csv")
        cluster.start("triggerer")
        assert cluster.wait(first).state == "success"

        second = waiting(cluster, nth_run(cluster, "files", 1))
        workspace.add_file(f"{folder}/old.csv", "overwritten")
        assert cluster.wait(cluster.trigger("files")).state == "success"
        assert set(cluster.read(second).states.values()) == {"skipped"}
        # After a manual run, Airflow 2 plans the next at the next parse, which here takes a changed file.
        file.touch()
        waiting(cluster, nth_run(cluster, "files", 2))
        cluster.pause("files")
        given = [work.body["base_parameters"] for work in workspace.executions()]
    assert [(each["type"], each["at"]) for each in given] == [("file_arrival", folder), ("one_time", "")]


def test_a_job_starts_when_all_that_it_watches_have_completed(cluster):
    def after(status, *ids):
        return {
            "job_completion": {"if_status": status, "jobs": [{"workspace_id": "1", "job_id": i} for i in ids]}
        }

    parameters = {"jobs": "{{job.trigger.job_completion.completed_jobs}}", "why": ""}
    triggers = [
        after("SUCCESS", "1", "2"),
        after("FAILED", "1") | {"overrides": {"job_parameters": {"why": "failure"}}},
        {"schedule": cron("0 0 0 1 1 ? 2150")},
    ]
    jobs = [job(WORK, name=f"before_{n}").model_copy(update={"job_id": n}) for n in (1, 2)]
    jobs.append(job(WORK, name="after", parameters=parameters, triggers=triggers))
    for source in sources(jobs, cluster.dags_folder, **LOCAL):
        cluster.add(source)

    assert cluster.wait(cluster.trigger("before_1")).state == "success"
    assert cluster.runs("after") == []
    cluster.trigger("before_2")
    given = resolved(cluster.wait(nth_run(cluster, "after", 0, "_triggered")))
    assert ([each["job_id"] for each in json.loads(given["jobs"])], given["why"]) == (["1", "2"], "")

    failing = {"lakeflow_scenario": {"tasks": {"work": {"attempts": ["failed"]}}}}
    assert cluster.wait(cluster.trigger("before_1", failing)).state == "failed"
    assert resolved(cluster.wait(nth_run(cluster, "after", 1, "_triggered")))["why"] == "failure"


@pytest.mark.parametrize("mode", ["tasks", "job"])
def test_airflows_backfill_gives_each_day_its_own_branch(cluster, mode):
    root = shutil.copytree(QUALITY_GATE, cluster.home / f"gate_{mode}")
    gate = load_jobs(root).one()
    # The years keep the scheduler from adding a run for today.
    settings = gate.settings | {"schedule": cron("0 0 6 * * ? 2024")}
    gate = gate.model_copy(update={"key": f"gate_{mode}", "settings": settings})
    options = {"mode": mode, "backend": "local", "stubs": ["run_sdp_pipeline"]}
    [dag_id] = cluster.add(*sources([gate], cluster.dags_folder, **options))
    start = datetime(2024, 3, 1, tzinfo=UTC)
    runs = cluster.backfill(dag_id, start, start + timedelta(days=3), {"run_date": "{{backfill.iso_date}}"})
    runs.sort(key=lambda run: run.logical_date)
    assert [run.state for run in runs] == ["success", "success", "failed"]
    for run, rows in zip(runs, (5, 1, 0), strict=True):
        log = run.task("dq_check_gold" if mode == "tasks" else dag_id).log
        assert f"{rows} gold rows for {run.logical_date:%Y-%m-%d}" in log
    if mode == "tasks":
        ends = ("dq_report", "low_data_warning", "dq_alert")
        assert [[key for key in ends if run.states[key] == "success"] for run in runs] == [
            [key] for key in ends
        ]


def test_a_continuous_job_restarts_and_then_backs_off(cluster):
    broken = task("work", condition_task={"left": "{{backfill.day}}", "op": "EQUAL_TO", "right": "1"})
    stream = job(broken, name="stream", continuous={"pause_status": "UNPAUSED"})
    cluster.add(*sources([stream], cluster.dags_folder, backend="local"))
    waiting(cluster, nth_run(cluster, "stream", 2))
    cluster.pause("stream")
    assert [run.states["work"] for run in cluster.runs("stream")] == ["failed", "failed", None]
