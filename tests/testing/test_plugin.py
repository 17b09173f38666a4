import os
import subprocess
import sys

import pytest

from tests.support.jobs import QUALITY_GATE, job, task
from tests.support.plain_dags import plain_dag

ETL = job(task("load", max_retries=1), task("publish", "load"), task("alert", "load", run_if="ALL_FAILED"))
Failed = pytest.fail.Exception


@pytest.fixture(scope="module")
def lakeflow_airflow(embedded_airflow):
    """Spares starting a second Airflow."""
    return embedded_airflow


@pytest.mark.parametrize(
    "on", ["engine", *(pytest.param(on, marks=pytest.mark.versions) for on in ("airflow", "both"))]
)
def test_expectations_pass_and_fail(lakeflow, on):
    run = lakeflow.run(ETL, fail=["load"], on=on)
    run.expect(alert="SUCCESS", publish="upstream_failed").expect_attempts(load=2).expect_result("FAILED")
    for wrong in (lambda: run.expect_attempts(load=1), lambda: run.expect_result("success")):
        with pytest.raises(Failed):
            wrong()
    with pytest.raises(Failed) as failure:
        run.expect({"alert": "EXCLUDED"})
    text = str(failure.value)
    assert ("alert: expected EXCLUDED, and Lakeflow gave SUCCESS" in text) == (on != "airflow")
    assert ("alert: expected EXCLUDED, and Airflow gave success" in text) == (on != "engine")
    assert ("publish  UPSTREAM_FAILED  upstream_failed" in text) == (on != "engine")


def test_a_misspelt_expectation_cannot_pass(lakeflow):
    run = lakeflow.run(QUALITY_GATE, values={"dq_check_gold": {"row_count": 1}})
    run.expect(low_data_warning="SUCCESS", dq_report="skipped")
    with pytest.raises(ValueError, match="Did you mean 'dq_report'"):
        run.expect(dq_reprot="EXCLUDED")
    with pytest.raises(ValueError, match="not a state"):
        run.expect(dq_report="SKIPPED")
    with pytest.raises(ValueError, match="at least one"):
        run.expect()


@pytest.mark.versions
def test_a_dag_that_differs_fails_the_test(lakeflow, tmp_path):
    dag = tmp_path / "dag.py"
    dag.write_text(
        plain_dag(
            "etl", 'Work(task_id="load", retries=1) >> [Work(task_id="publish"), Work(task_id="alert")]'
        )
    )
    lakeflow.compare(ETL)
    with pytest.raises(Failed, match="if nothing fails, Lakeflow excludes `alert` and Airflow runs it"):
        lakeflow.compare(ETL, dag=dag)
    with pytest.raises(Failed, match=r"alert +EXCLUDED +success  <- differs"):
        lakeflow.run(ETL, dag=dag)


def test_the_stand_in_is_in_the_environment(lakeflow_standin):
    assert os.environ["DATABRICKS_HOST"] == lakeflow_standin.url


def test_the_installed_plugin_imports_nothing_until_it_is_used(tmp_path):
    (tmp_path / "test_user.py").write_text(
        "import sys\n"
        "def test_unused():\n"
        "    ours = sorted(name for name in sys.modules if name.startswith('airflow'))\n"
        "    expected = ['airflow_lakeflow', 'testing', 'plugin', 'version']\n"
        "    assert [name.split('.')[-1] for name in ours] == expected\n"
        "def test_used(lakeflow):\n"
        f"    lakeflow.run({str(QUALITY_GATE)!r}, fail='dq_check_gold').expect(dq_alert='EXCLUDED')\n"
    )
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert "1 failed, 1 passed" in done.stdout, done.stdout
    assert "dq_alert: expected EXCLUDED, and Lakeflow gave SUCCESS" in done.stdout
    assert "semantic.py" not in done.stdout
