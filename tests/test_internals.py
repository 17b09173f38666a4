"""The private parts of Airflow that a deployment leans on. A failure here names the one that changed."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.jobs import job, task
from tests.support.on_databricks import CANCEL, SUBMIT, dag_source
from tests.support.plain_dags import plain_dag
from tests.support.quartz import cron

pytestmark = pytest.mark.versions

PROBE = """
from airflow_lakeflow import internals
from airflow_lakeflow.version_compat import variables

def probe(ti, dag_run, task):
    variables().set("probe_%.a", "1")
    variables().set("probe_x.a", "1")
    ti.xcom_push(key="kept", value=7)
    internals.write_xcom(ti, "m_9", -1, "flag", ti.try_number)
    found = {
        "task_states": internals.task_states(ti, ["m", "m_9", "probe"], ["m"]),
        "namesakes": internals.task_states(ti, ["m", "m_1"], ["m", "m_1"]),
        "instance_state": internals.instance_state(ti),
        "tries_since_clear": internals.tries_since_clear(ti, task.retries),
        "birth": internals.birth(ti, dag_run),
        "variable_keys": sorted(internals.variable_keys("probe_%")),
        "stored_xcom": internals.stored_xcom(getattr(ti, "key", ti), "kept"),
        "has_queued_run": internals.has_queued_run(ti.dag_id),
        "write_xcom": ti.xcom_pull(task_ids="m_9", key="flag"),
        "read_xcom": [internals.read_xcom(ti, "probe", -1, key) for key in ("kept", "lost")],
    }
    print("PROBED", found)
    if ti.try_number == 1:
        raise RuntimeError("once")

mapped = Work.partial(task_id="m").expand(value=[1, "fail"])
[mapped, Work(task_id="m_9"), Work.partial(task_id="m_1").expand(value=[1])] >> PythonOperator(
    task_id="probe", python_callable=probe, retries=1, trigger_rule="all_done"
)
"""


def probed(run):
    lines = [
        line.partition("PROBED ")[2] for line in run.task("probe").log.splitlines() if "PROBED {" in line
    ]
    return [eval(line[: line.rindex("}") + 1]) for line in lines]


@pytest.fixture(scope="module")
def tries(embedded_airflow):
    """What the probe saw in its first try, in a retry, and after a clear."""
    run = embedded_airflow.run(plain_dag("probe", PROBE))
    return probed(embedded_airflow.clear(run, ["probe"]))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "task_states",
            [{"m": {0: "success", 1: "failed"}, "m_9": {-1: "success"}, "probe": {-1: "running"}}] * 3,
        ),
        ("namesakes", [{"m": {0: "success", 1: "failed"}, "m_1": {0: "success"}}] * 3),
        ("instance_state", ["running"] * 3),
        ("tries_since_clear", [1, 2, 1]),
        ("variable_keys", [["probe_%.a"]] * 3),
        ("stored_xcom", [7] * 3),
        ("has_queued_run", [False] * 3),
        ("write_xcom", [1, 2, 3]),
        ("read_xcom", [[7, None]] * 3),
    ],
)
def test_airflow_still_answers(tries, name, expected):
    assert [each[name] for each in tries] == expected


def test_a_retry_keeps_its_birth(tries):
    assert tries[0]["birth"] == tries[1]["birth"]


def test_quick_edges_leave_the_dag_as_airflows_own_would():
    from airflow_lakeflow.equivalence.embedded.inside.compat import dag_serialization
    from airflow_lakeflow.operators.gate import LakeflowGate
    from airflow_lakeflow.version_compat import DAG, BaseOperator

    def serialized(connect):
        with DAG("edges", schedule=None) as dag:
            a, b, c = (LakeflowGate(task_id=name) for name in "abc")
            connect(c, [a, b])
        return dag_serialization().to_dict(dag), c.upstream_task_ids

    assert serialized(LakeflowGate.set_upstream) == serialized(BaseOperator.set_upstream)


def test_a_private_call_that_breaks_fails_the_task_and_neither_launches_nor_cancels(workspace):
    broken = """
from airflow_lakeflow import internals
from airflow_lakeflow.runtime.databricks import waiter
from airflow_lakeflow.runtime.ending import end_job

def stopped(self, *_):
    # As if Airflow had renamed what `internals` imports, and then asked the task to stop.
    internals.import_module = lambda name: object()
    self._run.node.on_kill()
    self.sleep()

def execute(context, **_):
    kept = waiter.Waiter.wait, internals.import_module
    waiter.Waiter.wait = stopped
    try:
        context["task"].execute_complete(context, None)
    finally:
        waiter.Waiter.wait, internals.import_module = kept

def end(context, **_):
    kept, internals.import_module = internals.import_module, lambda name: object()
    try:
        end_job(context["task"], context)
    finally:
        internals.import_module = kept

dag.get_task("a").execute, dag.get_task("lakeflow.end").execute = execute, end
"""
    workspace.script("a", seconds=600)
    failed = workspace.run(dag_source(job(task("a", max_retries=2))) + broken).task("a")
    assert (failed.state, failed.try_number, "did not answer" in failed.log) == (
        "failed",
        1,
        True,
    )
    assert (len(workspace.received(SUBMIT)), workspace.received(CANCEL)) == (1, [])


@pytest.mark.parametrize("paused", [False, True])
def test_a_timetable_still_sees_the_dag_that_asks(paused):
    from airflow.models.dag import DagModel

    from airflow_lakeflow import LakeflowDag
    from airflow_lakeflow.equivalence.embedded.inside.compat import scheduler_dag
    from airflow_lakeflow.version_compat import AIRFLOW_3

    hourly = job(task("a"), schedule=cron("0 0 * * * ?"), queue={"enabled": True})
    dag = scheduler_dag(LakeflowDag(hourly, backend="local", stubs=["a"]))
    now = datetime.now(UTC)
    promised = now.replace(minute=0, second=0, microsecond=0) - timedelta(hours=3)
    row = DagModel(dag_id="asks", is_paused=paused, next_dagrun=promised)
    row.calculate_dagrun_date_fields(
        dag, **{"reference_run" if AIRFLOW_3 else "last_automated_dag_run": None}
    )
    assert row.next_dagrun > now if paused else row.next_dagrun == promised
    assert hasattr(row, "exceeds_max_non_backfill") == AIRFLOW_3
