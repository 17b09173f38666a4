"""What the first release stored still opens and runs. See format_1/README.md."""

import json
import re
import shutil
from datetime import UTC, datetime
from hashlib import sha256
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

from airflow_lakeflow import load_jobs, simulate
from tests.support.calendar_dags import AS_IF_SCHEDULED
from tests.support.cli import cli
from tests.support.cluster import AIRFLOW_3
from tests.support.on_databricks import REPAIR, RUN_NOW, SUBMIT
from tests.support.plain_dags import plain_dag

STORED = Path(__file__).parent / "format_1"
SPECS, SCENARIO = STORED / "specs", STORED / "scenario.yml"
ORDERS = (SPECS, "--job", "orders")
VOLUME = "/Volumes/main/raw/in"

# In `orders`, extract succeeds when retried and finds 3 rows, and audit times out. A leaf did not succeed,
# so the job fails.
IN_LAKEFLOW = {
    "extract": "SUCCESS",
    "enough": "SUCCESS",
    "warn": "EXCLUDED",
    "load": "SUCCESS",
    "audit": "TIMEDOUT",
    "alert": "SUCCESS",
    "publish": "UPSTREAM_FAILED",
}
IN_AIRFLOW = dict.fromkeys(IN_LAKEFLOW, "success") | {
    "warn": "skipped",
    "audit": "failed",
    "publish": "upstream_failed",
}
EXECUTED = ["extract", "extract", "load_region", "load_region", "audit", "alert"]

# Leaves a task as an upgrade finds it: deferred, with the earlier release's trigger in the database.
_DEFERRED = """
from importlib import import_module

stored = {stored!r}
waiting = dag.get_task(stored["task_id"])

class Deferred(type(waiting)):
    def execute(self, context, **resumed):
        if resumed:
            self.log.info("Back from the triggerer.")
            return super().execute(context, **resumed)
        module, _, name = stored["classpath"].rpartition(".")
        trigger = getattr(import_module(module), name)(**stored["kwargs"])
        self.defer(trigger=trigger, method_name=stored["next_method"])

waiting.__class__ = Deferred
"""


def stored(name):
    return json.loads((STORED / name).read_text())


def source(name):
    return (STORED / "dags" / name).read_text()


def states(run):
    """The state of each task's last attempt, from a run that is shaped like `runs/get`."""
    attempts = sorted(run["tasks"], key=lambda task: task.get("attempt_number", 0))
    return {task["task_key"]: task["state"]["result_state"] for task in attempts}


def deploy(workspace, key):
    job_id = workspace.deploy(load_jobs(SPECS)[key])
    workspace.script("extract", attempts=["failed", "success"], values={"rows": 3})
    workspace.script("audit", attempts=["timedout", "success"])
    return job_id


def set_variable(workspace, key, value):
    variable = f"from airflow.{'sdk' if AIRFLOW_3 else 'models'} import Variable"
    task = f"PythonOperator(task_id='set', python_callable=lambda: Variable.set({key!r}, {value!r}))"
    assert workspace.run(plain_dag("set_variable", f"{variable}\n{task}")).state == "success"


def show_files(workspace, *listings):
    """Answer each look at the volume with the next of these lists of names. Returns the looks so far.

    Once they run out every look finds a further file, so a wait that missed its moment ends too.
    """
    looks = []

    def listing(_):
        looks.append(listings[len(looks)] if len(looks) < len(listings) else [*looks[-1], f"{len(looks)}"])
        return {"contents": [{"path": f"{VOLUME}/{name}", "is_directory": False} for name in looks[-1]]}

    workspace.route("GET 2.0/fs/directories{path*}", listing)
    return looks


def arrivals():
    return source("calendar/arrivals.py") + AS_IF_SCHEDULED + "lakeflow_wait.poll_seconds = 0.1\n"


@pytest.mark.versions
def test_a_dag_of_tasks_runs_on_databricks(workspace):
    deploy(workspace, "orders")
    workspace.add_bridge()
    run = workspace.run(source("tasks_databricks/orders.py"), {"day": "tue"})
    assert (run.state, {key: run.states[key] for key in IN_AIRFLOW}) == ("failed", IN_AIRFLOW)
    assert [key for key in workspace.ran() if "bridge" not in key] == EXECUTED
    assert [work.body["base_parameters"] for work in workspace.executions("load_region")] == [
        {"region": "eu", "day": "tue"},
        {"region": "us", "day": "tue"},
    ]


@pytest.mark.versions
def test_a_dag_of_tasks_runs_locally(embedded_airflow):
    run = embedded_airflow.run(STORED / "dags/tasks_local/orders.py")
    assert (run.state, {key: run.states[key] for key in IN_AIRFLOW}) == ("failed", IN_AIRFLOW)
    assert run.task("extract").try_number == 2
    assert [each.state for each in run.mapped("load.iteration")] == ["success", "success"]
    assert run.task("audit").xcoms["lakeflow"]["state"] == "TIMEDOUT"


@pytest.mark.versions
def test_a_dag_of_one_job_runs_on_databricks(workspace):
    deploy(workspace, "orders")
    run = workspace.run(source("job_databricks/orders.py"), {"day": "tue"})
    assert (run.state, workspace.ran()) == ("failed", EXECUTED)
    assert [request["job_parameters"] for request in workspace.received(RUN_NOW)] == [{"day": "tue"}]


@pytest.mark.versions
def test_a_dag_of_one_job_runs_locally(embedded_airflow):
    run = embedded_airflow.run(STORED / "dags/job_local/orders.py")
    assert run.state == "failed"
    table = re.findall(rf"\b({'|'.join(IN_LAKEFLOW)}) +([A-Z_]{{6,}}) ", run.task("orders").log)
    assert dict(table) == IN_LAKEFLOW


@pytest.mark.versions
@pytest.mark.parametrize(
    ("key", "tasks"), [("month_end", ["close", "lakeflow.completed.success"]), ("after_close", ["report"])]
)
def test_a_dag_with_a_schedule_runs(workspace, key, tasks):
    run = workspace.run(source(f"calendar/{key}.py"))
    assert (run.state, workspace.ran()) == ("success", tasks[:1])
    assert {run.states[task] for task in tasks} == {"success"}


def test_translate_updates_the_files_but_not_an_edited_one(tmp_path):
    shutil.copytree(STORED / "dags/calendar", tmp_path, dirs_exist_ok=True)
    edited = source("calendar/arrivals.py") + "# Mine now.\n"
    (tmp_path / "arrivals.py").write_text(edited)
    jobs = ("--job", "month_end", "--job", "after_close")
    arguments = ("translate", SPECS, *jobs, "-o", tmp_path, "--conn-id", "elsewhere")

    assert (cli(*arguments, "--check").status, cli(*arguments).status) == (1, 0)
    assert cli(*arguments, "--check").status == 0
    assert '"elsewhere"' in (tmp_path / "month_end.py").read_text()
    assert cli(*arguments, "--job", "arrivals").status != 0
    assert (tmp_path / "arrivals.py").read_text() == edited


def test_the_scenario_plays():
    run = simulate(load_jobs(SPECS)["orders"], SCENARIO)
    assert (run.state, run.states, run.executions("extract")) == ("FAILED", IN_LAKEFLOW, 2)
    assert run["alert"].resolved["base_parameters"] == {"day": "tue"}
    assert [iteration.seconds for iteration in run["load"].iterations] == [1, 0.5]
    assert run.to_api()["start_time"] == datetime(2026, 3, 2, 6, tzinfo=UTC).timestamp() * 1000


def test_the_saved_run_is_repaired_again():
    # The scenario's third attempt at audit succeeds, so the stored repair must have been counted.
    run = cli("simulate", *ORDERS, "--scenario", SCENARIO, "--repair", STORED / "run.json", "--json").json
    assert states(run) == IN_LAKEFLOW | {"audit": "SUCCESS", "alert": "EXCLUDED", "publish": "SUCCESS"}
    attempts = [task["task_key"] for task in run["tasks"]]
    assert [attempts.count(key) for key in ("extract", "load", "audit")] == [2, 1, 3]


@pytest.mark.parametrize(("name", "audit"), [("run.json", "FAILED"), ("export", "TIMEDOUT")])
def test_a_run_is_replayed_and_drawn(tmp_path, name, audit):
    replayed = cli("replay", STORED / name)
    assert (replayed.status, "1 of 1 runs agree" in replayed.out) == (0, True)
    assert cli("view", STORED / name, "--mermaid", "-o", tmp_path / "run.md").status == 0
    drawn = re.findall(r"(\w+)<br>([A-Z_]+)", (tmp_path / "run.md").read_text())
    assert dict(drawn) == IN_LAKEFLOW | {"audit": audit}


def test_the_export_is_a_spec_whose_code_runs():
    run = cli("run", STORED / "export", "--only", "+enough", "--json").json
    assert (states(run)["extract"], states(run)["enough"]) == ("SUCCESS", "SUCCESS")


def test_the_export_is_planned_with_its_history_and_the_price_file(tmp_path):
    plan = cli("plan", STORED / "export", "--prices", STORED / "prices.yml", "-o", tmp_path, "--json").json
    assert plan["costs"]["mwaa"]["lines"][0]["amount"] == pytest.approx(0.40 * 24 * 31)
    [job] = plan["jobs"].values()
    assert (job["history"]["runs"], job["history"]["failed"]) == (1, 1)


@pytest.mark.versions
def test_a_clear_repairs_the_noted_run(workspace):
    variable = stored("variables/run_note.json")
    note = json.loads(variable["value"])

    def key(dag_run):
        instance = "\0".join(["orders", dag_run, "orders", "-1"])
        return f"lakeflow_run.orders.{sha256(instance.encode()).hexdigest()[:16]}"

    assert key(variable["dag_run"]) == variable["key"]
    # With no job to start yet, the task fails and writes no note of its own.
    run = workspace.run(source("job_databricks/orders.py"))
    assert (run.state, workspace.runs()) == ("failed", [])

    # The stand-in's ids are random, so the note is pointed at this one's job and run.
    note["request"]["job_id"] = deploy(workspace, "orders")
    note["run_id"] = workspace.call("POST 2.2/jobs/run-now", **note["request"])["run_id"]
    workspace.advance(60)
    set_variable(workspace, key(run.run_id), json.dumps(note))

    assert workspace.clear(run).state == "success"
    assert (workspace.ran(), workspace.received(RUN_NOW)) == ([*EXECUTED, "audit", "publish"], [])
    [repair] = workspace.received(REPAIR)
    assert (repair["run_id"], repair["job_parameters"]) == (note["run_id"], {"day": "tue"})


@pytest.mark.versions
@pytest.mark.parametrize("quiet_looks", [0, 2], ids=["a file came meanwhile", "no file came"])
def test_a_wait_carries_on_from_its_state(workspace, quiet_looks):
    variable = stored("variables/trigger_state.json")
    set_variable(workspace, variable["key"], variable["value"])
    seen, more = ["a.csv", "b.csv"], ["a.csv", "b.csv", "c.csv"]
    looks = show_files(workspace, *[seen] * quiet_looks, more, more)
    assert (workspace.run(arrivals()).state, workspace.ran()) == ("success", ["ingest"])
    # Without the state, whatever the first look finds would be old, and it would take a later file to fire.
    assert looks[-1] == more


@pytest.mark.versions
def test_a_deferred_wait_resumes_when_a_file_arrives(workspace):
    variable = stored("variables/trigger_state.json")
    set_variable(workspace, variable["key"], variable["value"])
    seen, more = ["a.csv"], ["a.csv", "c.csv"]
    looks = show_files(workspace, seen, seen, more, more)
    run = workspace.run(arrivals() + _DEFERRED.format(stored=stored("triggers/data_change.json")))
    assert (run.state, workspace.ran(), looks[-1]) == ("success", ["ingest"], more)
    # The task resumed once: the trigger let the two looks pass that matched its fingerprint.
    assert run.task("lakeflow.wait").log.count("Back from the triggerer.") == 1


@pytest.mark.versions
@pytest.mark.parametrize(
    ("name", "dag", "key"),
    [
        ("run_of_job", "job_databricks/orders.py", "orders"),
        ("run_of_task", "calendar/arrivals.py", "arrivals"),
    ],
    ids=["job", "task"],
)
def test_a_deferred_task_resumes_with_its_run_and_launches_no_other(workspace, name, dag, key):
    job_id, deferred = deploy(workspace, key), stored(f"triggers/{name}.json")
    workspace.script("audit")
    run_id = workspace.start_run(job_id)
    for part in ("watch", "progress"):
        deferred["kwargs"][part]["run_id"] = run_id
    run = workspace.run(source(dag) + _DEFERRED.format(stored=deferred))
    assert (run.state, workspace.received(RUN_NOW), workspace.received(SUBMIT)) == ("success", [], [])
    assert {request["run_id"] for request in workspace.received("jobs/runs/get")} == {str(run_id)}


@pytest.mark.versions
def test_a_later_task_reads_the_xcom_record(workspace):
    # The job's timeout counts from the record's times, which are long past.
    now = datetime.now(UTC)
    record = stored("xcom.json") | {"end": now.timestamp(), "job_start": now.isoformat()}
    push = f"extract.execute = lambda context: context['ti'].xcom_push('lakeflow', {record!r})\n"
    run = workspace.run(source("tasks_databricks/orders.py") + push)
    assert (run.state, run.states["warn"]) == ("success", "skipped")
    assert workspace.ran() == ["load_region", "load_region", "audit", "publish"]


@pytest.mark.versions
@pytest.mark.parametrize(
    ("name", "ticks"),
    [
        # The last weekday of each month. London's summer time starts on 29 March 2026.
        ("quartz", ["03-31 05:30:15", "04-30 05:30:15", "05-29 05:30:15"]),
        # Every second day from 1970-01-01, and Mondays at 09:00 in Tokyo.
        ("multiple_clocks", ["03-06 00:00:00", "03-08 00:00:00", "03-09 00:00:00", "03-10 00:00:00"]),
    ],
)
def test_airflow_reads_the_timetable_and_it_ticks(name, ticks):
    import pendulum
    from airflow.timetables.base import TimeRestriction

    module = "decoders" if find_spec("airflow.serialization.decoders") else "serialized_objects"
    decode = import_module(f"airflow.serialization.{module}").decode_timetable
    timetable, last, found = decode(stored(f"timetables/{name}.json")), None, []
    restriction = TimeRestriction(pendulum.datetime(2026, 3, 5), None, catchup=True)
    for _ in ticks:
        info = timetable.next_dagrun_info(last_automated_data_interval=last, restriction=restriction)
        last = info.data_interval
        found.append(f"{info.run_after:%m-%d %H:%M:%S}")
    assert found == ticks
