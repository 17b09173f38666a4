"""Single DAG runs in an embedded Airflow, against the stand-in workspace."""

import json
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from airflow_lakeflow.spec.loading import job_from_settings
from airflow_lakeflow.testing.standin import StandIn
from tests.support.calendar_dags import WORK, own_dag, resolved, sources
from tests.support.jobs import condition, job, job_settings, loop, task
from tests.support.quartz import cron

pytestmark = pytest.mark.versions
TICK = datetime(2026, 3, 2, 6, tzinfo=UTC)
DAILY = {"schedule": cron("0 0 6 * * ?")}
PAUSED = {"schedule": cron("0 0 6 * * ?", pause_status="PAUSED")}
FILES = {"file_arrival": {"url": "/Volumes/main/raw/in/"}}


@pytest.fixture
def workspace():
    with StandIn(start_time=TICK.timestamp() + 40) as standin:
        yield standin


@pytest.fixture
def run_on(embedded_airflow, workspace, tmp_path):
    def run(settings, *, scheduled=True, extra=None, at=TICK, **options):
        [source] = sources([job_from_settings(settings)], tmp_path, scheduled=scheduled, **options)
        connection = json.loads(workspace.environment()["AIRFLOW_CONN_DATABRICKS_DEFAULT"])
        connection["extra"] |= extra or {}
        env = {"AIRFLOW_CONN_DATABRICKS_DEFAULT": json.dumps(connection)}
        return embedded_airflow.run(source, logical_date=at, env=env)

    return run


@pytest.mark.parametrize(
    ("spec", "saved", "options", "state"),
    [
        (PAUSED, DAILY, {"mode": "job"}, "failed"),
        (PAUSED, {"trigger": {"periodic": {"interval": 1, "unit": "DAYS"}}}, {}, "failed"),
        (DAILY, DAILY, {"scheduled": False}, "success"),
        (DAILY, None, {}, "success"),
        (
            {"triggers": [DAILY, FILES]},
            {"triggers": [DAILY | {"pause_status": "PAUSED"}, FILES]},
            {"mode": "job"},
            "success",
        ),
    ],
    ids=["redeployed", "another clock", "by a person", "job deleted", "files stay"],
)
def test_one_owner(run_on, workspace, spec, saved, options, state):
    if saved:
        workspace.add_job(job_settings(WORK, **saved))
    run = run_on(job_settings(WORK, **spec), **options)
    assert (run.state, len(workspace.executions())) == (state, state == "success")
    assert ("pause_status to PAUSED" in "".join(each.log for each in run.instances)) == (state == "failed")


@pytest.mark.parametrize("mode", ["tasks", "mirror", "job"])
@pytest.mark.parametrize("ending", ["success", "failed"])
def test_a_tick_that_lakeflow_ran_before_the_cut_over_ends_as_it_did(run_on, workspace, mode, ending):
    tasks = (
        condition("check"),
        loop("each", "check:true", inputs="[1]", nested=WORK),
        task("no", "check:false"),
    )
    settings = job_settings(*tasks, **PAUSED)
    workspace.script("work", attempts=[ending])
    workspace.start_run(workspace.add_job(settings), trigger="periodic")
    workspace.advance(60)
    run = run_on(settings, mode=mode, excluded="documented")
    assert (run.state, run.states["lakeflow.end"], len(workspace.executions())) == (ending, ending, 1)
    run_on(settings, mode=mode, excluded="documented", at=TICK + timedelta(days=1))
    assert len(workspace.executions()) == 2


GUESTS = {"group": 'group(group_id="job")', "whole": 'group(group_id="job", mode="job")'}
GUESTS["operator"] = 'operator(task_id="job")'


@pytest.fixture(params=GUESTS)
def run_inside(request, embedded_airflow, workspace):
    """Runs a user's DAG that has the job and then a task `after`."""

    def run(settings, *, scheduled=True):
        body = f'{GUESTS[request.param]} >> LakeflowGate(task_id="after")'
        source = own_dag(settings, body, scheduled=scheduled)
        return embedded_airflow.run(source, logical_date=TICK, env=workspace.environment())

    return run


@pytest.mark.parametrize(
    ("saved", "scheduled", "state"),
    [
        (DAILY, True, "failed"),
        ({"trigger": FILES}, True, "failed"),
        (DAILY, False, "success"),
        (PAUSED, True, "success"),
    ],
    ids=["live", "live files", "by a person", "paused"],
)
def test_one_owner_inside_a_users_dag(run_inside, workspace, saved, scheduled, state):
    workspace.add_job(job_settings(WORK, **saved))
    run = run_inside(job_settings(WORK), scheduled=scheduled)
    assert (run.state, len(workspace.executions())) == (state, state == "success")


@pytest.mark.parametrize(("ending", "after"), [("success", "success"), ("failed", "upstream_failed")])
def test_a_users_dag_carries_on_from_the_run_that_lakeflow_made(run_inside, workspace, ending, after):
    workspace.script("work", attempts=[ending])
    workspace.start_run(workspace.add_job(job_settings(WORK, **PAUSED)))
    workspace.advance(60)
    run = run_inside(job_settings(WORK))
    assert (run.state, run.states["after"], len(workspace.executions())) == (ending, after, 1)


def test_clearing_an_operator_repairs_the_run_that_lakeflow_made(embedded_airflow, workspace):
    settings = job_settings(task("first"), task("work", "first"), **PAUSED)
    workspace.script("work", attempts=["failed", "success"])
    run_id = workspace.start_run(workspace.add_job(settings))
    source = own_dag(settings, GUESTS["operator"], scheduled=True)
    failed = embedded_airflow.run(source, logical_date=TICK, env=workspace.environment())
    cleared = embedded_airflow.clear(failed, env=workspace.environment())
    assert (failed.state, cleared.state) == ("failed", "success")
    done = [(work.run_id, work.task_key) for work in workspace.executions()]
    assert done == [(run_id, "first"), (run_id, "work"), (run_id, "work")]


def test_backfill_dates_reach_run_now(run_on, workspace):
    settings = job_settings(WORK, parameters={"day": "{{backfill.iso_date}}"}, **DAILY)
    workspace.add_job(settings)
    run_on(settings, scheduled=False, mode="job")
    assert workspace.executions()[0].body["base_parameters"]["day"] == "2026-03-02"


def test_a_mirror_has_one_calendar_and_takes_a_backfills_date(run_on, workspace):
    day = {"day": "{{job.trigger.time.iso_date}}"}
    settings = job_settings(WORK, task("next", "work"), parameters=day, **DAILY)
    workspace.add_job(settings)
    refused = run_on(settings, mode="mirror")
    assert (refused.state, workspace.runs()) == ("failed", [])
    assert "pause_status to PAUSED" in refused.task("lakeflow.start").log
    assert run_on(settings, scheduled=False, mode="mirror").state == "success"
    assert workspace.executions()[0].body["base_parameters"]["day"] == "2026-03-02"


def history(*operations):
    """An answer of the Statement Execution API to DESCRIBE HISTORY, newest commit first."""
    rows = [[str(n), f"2026-03-02T06:0{n}:00.000Z", name] for n, name in enumerate(operations)][::-1]
    columns = [{"name": name} for name in ("version", "timestamp", "operation")]
    return {
        "status": {"state": "SUCCEEDED"},
        "manifest": {"schema": {"columns": columns}},
        "result": {"data_array": rows},
    }


TABLE = {"trigger": {"table_update": {"table_names": ["main.raw.`daily orders`"]}}}


def test_a_table_fires_on_a_change_of_data_and_a_cleared_run_remembers_it(
    run_on, workspace, embedded_airflow
):
    commits = ["WRITE", "OPTIMIZE", "MERGE", "VACUUM END"]
    answers = [history(*commits[:count]) for count in (1, 2, 2, 4)]
    workspace.route(
        "POST 2.0/sql/statements", lambda _: {"statement_id": "s", "status": {"state": "PENDING"}}
    )
    workspace.route("GET 2.0/sql/statements/s", lambda _: answers.pop(0) if answers[1:] else answers[0])
    check = task(
        "work",
        condition_task={"left": "{{job.trigger.table_update.version}}", "op": "EQUAL_TO", "right": "2"},
    )
    run = run_on(job_settings(check, name="table", **TABLE), extra={"http_path": "/sql/1.0/warehouses/abc"})
    assert run.task("work").xcoms["lakeflow"]["outcome"] == "true"
    first = workspace.received("sql/statements")[0]
    assert first["warehouse_id"] == "abc"
    assert first["statement"].startswith("DESCRIBE HISTORY `main`.`raw`.`daily orders` LIMIT")
    assert embedded_airflow.clear(run).task("work").xcoms["lakeflow"]["outcome"] == "true"


@pytest.mark.parametrize(
    ("settings", "message"),
    [(TABLE, "needs a SQL warehouse"), ({"trigger": FILES}, "no volume /Volumes/main/raw/in")],
)
def test_what_cannot_be_watched_fails_the_run(run_on, workspace, settings, message):
    run = run_on(job_settings(WORK, name="unwatchable", **settings))
    assert (run.state, workspace.executions()) == ("failed", [])
    assert message in run.task("lakeflow.wait").log


def test_a_local_folder_can_be_watched_without_a_triggerer(embedded_airflow, tmp_path):
    (folder := tmp_path / "in").mkdir()
    watcher = job(
        WORK,
        name="folder",
        parameters={"type": "{{job.trigger.type}}"},
        trigger={"file_arrival": {"url": str(folder)}},
    )
    [source] = sources([watcher], tmp_path, scheduled=True, backend="local", stubs=["work"])
    with ThreadPoolExecutor() as pool:
        run = pool.submit(embedded_airflow.run, source + "job.deferrable = False\n")
        # Files keep coming, as the moment of the first look is not known.
        while not wait([run], 0.2).done:
            (folder / uuid4().hex).touch()
    assert resolved(run.result())["type"] == "file_arrival"


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ("{", "Delete it to start afresh"),
        ('{"format": 1, "state": {}, "firings": {}}', "did not keep its value"),
    ],
)
def test_a_memory_that_cannot_be_trusted_starts_nothing(embedded_airflow, tmp_path, stored, message):
    stream = job(WORK, name="memory", continuous={"pause_status": "PAUSED"})
    [source] = sources([stream], tmp_path, scheduled=True, backend="local", stubs=["work"])
    run = embedded_airflow.run(source, env={"AIRFLOW_VAR_LAKEFLOW.TRIGGERS.MEMORY": stored})
    assert (run.state, run.states["work"]) == ("failed", "upstream_failed")
    assert message in run.task("lakeflow.wait").log


def test_a_tick_that_lakeflow_ran_is_no_completion(embedded_airflow, workspace, tmp_path):
    settings = job_settings(WORK, name="watched", **PAUSED)
    workspace.start_run(workspace.add_job(settings, 7), trigger="periodic")
    watched = job_from_settings(settings).model_copy(update={"job_id": 7})
    watcher = job(WORK, trigger={"job_completion": {"jobs": [{"workspace_id": "1", "job_id": "7"}]}})
    source, _ = sources([watched, watcher], tmp_path, scheduled=True)
    run = embedded_airflow.run(source, logical_date=TICK, env=workspace.environment())
    assert run.states["lakeflow.completed.success"] == "skipped"


def test_each_schedule_sets_its_own_parameters(embedded_airflow, tmp_path):
    evening = {
        "schedule": cron("0 0 18 * * ?"),
        "overrides": {"job_parameters": {"at": "{{job.trigger.time.hour}}h"}},
    }
    twice = job(WORK, parameters={"at": "default"}, triggers=[DAILY, evening])
    [source] = sources([twice], tmp_path, scheduled=True, backend="local", stubs=["work"])
    runs = [embedded_airflow.run(source, logical_date=TICK.replace(hour=hour)) for hour in (6, 18)]
    assert [resolved(run)["at"] for run in runs] == ["default", "18h"]


def test_a_limit_of_0_skips_everything(embedded_airflow, tmp_path):
    never = job(WORK, task("tidy", "work", run_if="ALL_DONE"), max_concurrent_runs=0)
    [source] = sources([never], tmp_path, backend="local", stubs=["work", "tidy"])
    states = embedded_airflow.run(source).states
    assert (states["work"], states["tidy"]) == ("skipped", "skipped")
