"""`dag.test()` with a fixed date makes the same DAG run again, down to its id and its start."""

import subprocess
import sys

import pytest

from airflow_lakeflow.equivalence.embedded.rpc import private_environment
from tests.support.jobs import job, task
from tests.support.on_databricks import Workspace, dag_source

_TWICE = """
if __name__ == "__main__":
    from datetime import UTC, datetime

    from airflow_lakeflow.equivalence.embedded.inside.worker import prepare_database

    import airflow.providers.fab.auth_manager.models  # Deleting the first run needs its tables.

    prepare_database()
    for _ in range(2):
        assert dag.test(datetime(2024, 3, 1, tzinfo=UTC)).state == "success"
"""


@pytest.mark.slow
@pytest.mark.versions
@pytest.mark.only_airflow(2, reason="Airflow 3 gives each test run an id of its own")
def test_a_second_test_run_does_not_replay_the_first(tmp_path):
    file = tmp_path / "dags" / "job.py"
    file.parent.mkdir()
    file.write_text(dag_source(job(task("a", max_retries=1))) + _TWICE)
    with Workspace() as workspace:
        workspace.script("a", attempts=["failed", "success"])
        environment = private_environment(tmp_path, workspace.env)
        done = subprocess.run(
            [sys.executable, file], env=environment, capture_output=True, text=True, check=False, timeout=300
        )
        assert (done.returncode, workspace.ran()) == (0, ["a", "a", "a"]), done.stderr[-2000:]
