from datetime import UTC, datetime

import pytest

from airflow_lakeflow.equivalence.embedded.client import EmbeddedAirflow
from airflow_lakeflow.errors import InputError
from airflow_lakeflow.version_compat import AIRFLOW_3
from tests.support.plain_dags import plain_dag

pytestmark = pytest.mark.versions

CHAIN = plain_dag(
    "embedded_chain",
    """
    load = Work(task_id="load", value={"rows": 3}, retries=2)
    load >> EmptyOperator(task_id="gate") >> Work(task_id="publish")
    load >> Work(task_id="alert", trigger_rule="one_failed")
    """,
)


def test_a_run_gives_states_tries_xcoms_and_logs(embedded_airflow):
    date = datetime(2024, 3, 1, tzinfo=UTC)
    run = embedded_airflow.run(CHAIN, logical_date=date)
    assert (run.state, run.logical_date, run.order) == ("success", date, ["load", "publish"])
    assert run.states == {"load": "success", "gate": "success", "publish": "success", "alert": "skipped"}
    assert run.task("load").xcoms == {"return_value": {"rows": 3}}
    assert "working on load" in run.task("load").log
    assert "working on load" not in run.task("publish").log


def test_a_failed_run_is_repaired_by_clearing(embedded_airflow):
    run = embedded_airflow.run(CHAIN, conf={"fail": ["load"]})
    assert (run.state, run.task("load").try_number) == ("failed", 3)
    assert "load broke" in run.task("load").log

    alone = embedded_airflow.clear(run, ["load"], conf={})
    assert (alone.order, alone.states["publish"]) == (["load"], "upstream_failed")
    assert alone.task("load").try_number == 4

    failed = embedded_airflow.clear(run, ["load"], downstream=True, only_failed=True)
    assert (failed.state, failed.order, failed.states["alert"]) == ("success", ["publish"], "success")

    assert embedded_airflow.clear(run, ["load"], downstream=True).states["alert"] == "skipped"


def test_mapping_deferral_timeouts_and_the_environment(embedded_airflow):
    source = plain_dag(
        "embedded_kinds",
        """
        Work.partial(task_id="each").expand(value=Work(task_id="items", value=[1, "fail"]).output)
        Wait(task_id="wait", value="kept")
        Work(task_id="slow", seconds=60, execution_timeout=timedelta(seconds=0.2))
        Work(task_id="env", value=os.environ["GREETING"])
        """,
    )
    run = embedded_airflow.run(source, env={"GREETING": "hello"})
    assert [(each.state, each.xcoms) for each in run.mapped("each")] == [
        ("success", {"return_value": 1}),
        ("failed", {}),
    ]
    assert (run.task("wait").xcoms, run.task("wait").try_number) == ({"return_value": "kept"}, 1)
    assert run.states["slow"] == "failed"
    assert run.task("env").xcoms == {"return_value": "hello"}


def test_one_runs_environment_does_not_reach_the_next(embedded_airflow):
    source = plain_dag("embedded_env", 'Work(task_id="env", value=os.environ.get("GREETING", "unset"))')
    runs = [embedded_airflow.run(source, env=env) for env in ({"GREETING": "hello"}, None)]
    assert [run.task("env").xcoms["return_value"] for run in runs] == ["hello", "unset"]


def test_a_run_can_be_dateless_and_wait_out_its_retries(embedded_airflow):
    body = 'Work(task_id="a", value="fail", retries=1, retry_delay=timedelta(seconds=2))'
    source = plain_dag("embedded_delay", f'Work(task_id="first") >> {body}')
    run = embedded_airflow.run(source, dateless=True, retry_delays=True)
    assert (run.logical_date is None, run.task("a").try_number) == (AIRFLOW_3, 2)
    assert (run.task("a").start - run.task("first").end).total_seconds() >= 2


def test_a_task_can_be_held_back(embedded_airflow):
    source = plain_dag(
        "embedded_order",
        """
        [Work(task_id="a"), Work(task_id="b")] >> EmptyOperator(task_id="gate", trigger_rule="one_success")
        dag.get_task("gate") >> Work(task_id="join")
        """,
    )
    assert embedded_airflow.run(source, last=["a"]).order == ["b", "join", "a"]


def test_loading_a_folder_reports_import_errors(embedded_airflow, tmp_path):
    (tmp_path / "good.py").write_text(CHAIN)
    (tmp_path / "bad.py").write_text("import airflow  # dag\nraise ValueError('no good')\n")
    loaded = embedded_airflow.load(tmp_path)
    assert len(loaded.dags["embedded_chain"]["tasks"]) == 4
    assert "no good" in loaded.import_errors[str(tmp_path / "bad.py")]
    with pytest.raises(InputError, match=r"bad\.py:2: Airflow cannot import this file: ValueError: no good"):
        embedded_airflow.run(tmp_path / "bad.py")


@pytest.mark.slow
def test_the_users_airflow_is_left_alone_and_a_crash_is_survived(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", f"sqlite:///{tmp_path}/mine.db")
    with EmbeddedAirflow() as airflow:
        with pytest.raises(InputError, match="airflow-stopped"):
            airflow.run(plain_dag("crash", "os._exit(3)"))
        assert airflow.run(CHAIN).order == ["load", "publish"]
    assert list(tmp_path.iterdir()) == []
    assert not airflow.home.exists()
