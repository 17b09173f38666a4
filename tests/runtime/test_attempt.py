"""Lakeflow's count of attempts is kept apart from Airflow's tries, on every backend."""

import pytest

from tests.support.jobs import job, loop, task
from tests.support.on_databricks import dag_source

pytestmark = pytest.mark.versions

# A cluster policy is called like this on each task, once the DAG file has built it.
POLICY = "for task in dag.tasks:\n    task.retries = {}\n"
CASES = [(0, 2), (2, 2), (5, 0), (9, 1)]


def failing_job(max_retries):
    nested = task("each", max_retries=max_retries)
    return job(task("a", max_retries=max_retries), loop("all", inputs="[1]", nested=nested))


@pytest.mark.parametrize(("policy", "max_retries"), CASES)
def test_a_cluster_policy_changes_no_count_on_databricks(workspace, policy, max_retries):
    for key in ("a", "each"):
        workspace.script(key, attempts=["failed"])
    run = workspace.run(dag_source(failing_job(max_retries)) + POLICY.format(policy))
    assert (run.state, sorted(workspace.ran())) == (
        "failed",
        ["a"] * (max_retries + 1) + ["each"] * (max_retries + 1),
    )


@pytest.mark.parametrize(("policy", "max_retries"), CASES)
def test_a_cluster_policy_changes_no_count_locally(embedded_airflow, policy, max_retries):
    source = dag_source(failing_job(max_retries), backend="local") + POLICY.format(policy)
    scenario = {"tasks": {key: {"attempts": ["failed"]} for key in ("a", "all")}}
    run = embedded_airflow.run(source, conf={"lakeflow_scenario": scenario})
    records = [each.xcoms["lakeflow"] for each in (run.task("a"), run.task("all.iteration", 0))]
    assert [(each["state"], each["execution_count"]) for each in records] == [("FAILED", max_retries + 1)] * 2
