"""What only a real scheduler, worker and triggerer can show: deaths, restarts, and what people do."""

import os
import signal

import pytest

from airflow_lakeflow.semantics.states import State
from airflow_lakeflow.spec.loading import load_jobs
from airflow_lakeflow.translate.options import Options
from airflow_lakeflow.translate.planner import plan_job
from airflow_lakeflow.translate.printing.source import print_source
from tests.support.jobs import QUALITY_GATE, job, loop, task
from tests.support.on_databricks import CANCEL, GET, Workspace, dag_source, run_now_dag
from tests.support.rest import AIRFLOW_3

pytestmark = pytest.mark.slow
both_waits = pytest.mark.parametrize("deferrable", [True, False], ids=["deferred", "blocking"])


@pytest.fixture
def workspace(cluster, request):
    """A stand-in with a connection of its own. Its task `a` goes on until the test moves the clock."""
    with Workspace(run_code="worked_example" in request.node.name) as standin:
        standin.name = "".join(filter(str.isalnum, request.node.name))[-60:]
        fields = {"conn_type": "databricks", "schema": "http", "host": standin.host, "port": standin.port}
        cluster.add_connection(
            standin.name, **fields, password=standin.token, extra='{"lakeflow_poll_seconds": 0.5}'
        )
        standin.script("a", seconds=3600)
        yield standin


def start(cluster, workspace, *, deferrable, mode="tasks"):
    """A DAG run whose one task has launched its run and is waiting for it."""
    spec = job(task("a"), name=workspace.name)
    workspace.add_job(spec.settings | {"max_concurrent_runs": 5})
    [dag_id] = cluster.add(dag_source(spec, conn_id=workspace.name, deferrable=deferrable, mode=mode))
    return watching(cluster, workspace, cluster.trigger(dag_id), "deferred" if deferrable else "running", 1)


def the_task(run):
    [instance] = (each for each in run.instances if not each.task_id.startswith("lakeflow."))
    return instance


def watching(cluster, workspace, run, state, try_number):
    """The run, once its task has stayed in a state for several polls. A hand-over takes about a second."""

    def in_state(now):
        return (the_task(now).state, the_task(now).try_number) == (state, try_number)

    def settled():
        cluster.wait(run, in_state)
        polls = len(workspace.received(GET))
        cluster.until(lambda: len(workspace.received(GET)) > polls + 4, "the run to be polled")
        return in_state(cluster.read(run))

    cluster.until(settled, "the task to settle")
    return cluster.read(run)


def lost(cluster, run, try_number):
    """Whether Airflow 2 crashed a try before the operator ran, as it does about once in 25 clears.

    Its clear leaves the old trigger's id on the task instance. If the triggerer deletes that trigger just as
    the worker saves the instance, the save breaks a foreign key. A spare try then takes over.
    """
    if AIRFLOW_3:
        return False
    log = cluster.rest.log(run, the_task(run).task_id, try_number)
    return "task_instance_trigger_id_fkey" in log and "Launching" not in log


@pytest.mark.versions
def test_when_a_worker_dies_or_is_shut_down_the_run_goes_on_and_the_task_re_attaches(cluster, workspace):
    # https://github.com/apache/airflow/issues/15588 and https://github.com/apache/airflow/pull/69174
    run = start(cluster, workspace, deferrable=False)
    for try_number, how in ((2, signal.SIGKILL), (3, signal.SIGTERM)):
        os.kill(the_task(run).pid, how)
        run = watching(cluster, workspace, run, "running", try_number)
    assert the_task(run).xcoms["run_page_url"].startswith(workspace.url)
    workspace.advance(3600)
    assert (cluster.wait(run).state, workspace.ran(), workspace.received(CANCEL)) == ("success", ["a"], [])


def test_a_triggerer_restart_cancels_nothing(cluster, workspace):
    # https://github.com/apache/airflow/pull/39373
    run = start(cluster, workspace, deferrable=True, mode="job")
    cluster.restart_triggerer()
    run = watching(cluster, workspace, run, "deferred", 1)
    workspace.advance(3600)
    assert (cluster.wait(run).state, workspace.ran(), workspace.received(CANCEL)) == ("success", ["a"], [])


@pytest.mark.versions
@both_waits
def test_clearing_a_task_restarts_its_run_and_failing_it_cancels_the_run(cluster, workspace, deferrable):
    # https://github.com/astronomer/astro-provider-databricks/issues/1
    run = start(cluster, workspace, deferrable=deferrable, mode="job" if deferrable else "tasks")
    cluster.clear(run)
    cluster.until(lambda: len(workspace.executions()) == 2, "a new run")
    # The cluster never reuses a trigger's id. Plain SQLite does, and the old trigger's event would then wake
    # try 2 as soon as it defers, which costs a try on Airflow 3.3.
    run = watching(
        cluster, workspace, run, "deferred" if deferrable else "running", 2 + lost(cluster, run, 2)
    )
    cluster.mark_failed(run, the_task(run).task_id)
    cluster.until(lambda: not workspace.active(), "the run to be cancelled", timeout=90)
    first, second = workspace.executions()
    assert (first.state, second.state, first.end <= second.start) == (State.CANCELED, State.CANCELED, True)
    assert cluster.wait(run).state == "failed"


@both_waits
def test_execution_timeout_cancels_the_run(cluster, workspace, deferrable):
    # https://github.com/apache/airflow/issues/69678
    job_id = workspace.add_job(job(task("a")).settings)
    arguments = f"job_id={job_id}, databricks_conn_id={workspace.name!r}, deferrable={deferrable}"
    [dag_id] = cluster.add(
        run_now_dag(workspace.name, f"{arguments}, execution_timeout=timedelta(seconds=15)")
    )
    assert cluster.wait(cluster.trigger(dag_id)).state == "failed"
    cluster.until(lambda: not workspace.active(), "the run to be cancelled", timeout=30)
    assert [work.state for work in workspace.executions()] == [State.CANCELED]


def test_a_for_each_keeps_its_concurrency_while_it_waits(cluster, workspace):
    workspace.script("each", seconds=4)
    spec = job(loop("all", inputs="[1, 2]", concurrency=1, nested=task("each")), name=workspace.name)
    [dag_id] = cluster.add(dag_source(spec, conn_id=workspace.name))
    assert cluster.wait(cluster.trigger(dag_id)).state == "success"
    first, second = workspace.executions()
    assert first.end <= second.start


def test_the_worked_example_ends_the_same_in_all_four_combinations(cluster, workspace):
    example = load_jobs(QUALITY_GATE).one()
    workspace.deploy(example)
    workspace.add_bridge()
    runs = {}
    for mode in ("tasks", "job"):
        for backend, stubs in (("databricks", ()), ("local", ["run_sdp_pipeline"])):
            options = Options(mode=mode, backend=backend, conn_id=workspace.name, stubs=stubs)
            file = cluster.dags_folder / f"example_{mode}_{backend}.py"
            file.write_text(print_source(plan_job(example, options, dag_id=file.stem), cluster.dags_folder))
            runs[mode, backend] = cluster.trigger(*cluster.add(file))
    runs = {combination: cluster.wait(run) for combination, run in runs.items()}
    assert {run.state for run in runs.values()} == {"success"}

    expected = dict.fromkeys(example.by_key, "SUCCESS") | dict.fromkeys(
        ("dq_alert", "low_data_warning"), "EXCLUDED"
    )
    in_airflow = {key: "success" if state == "SUCCESS" else "skipped" for key, state in expected.items()}
    for backend in ("databricks", "local"):
        assert {key: runs["tasks", backend].states[key] for key in expected} == in_airflow
    [hybrid] = [run for run in workspace.runs() if run.name == example.name]
    assert hybrid.states == expected
    local = the_task(runs["job", "local"]).xcoms["return_value"]
    assert {entry["task_key"]: entry["state"]["result_state"] for entry in local["tasks"]} == expected
