"""`LakeflowRunNowOperator` in real Airflow, against the stand-in Jobs API."""

from datetime import UTC, datetime

import pytest

from airflow_lakeflow.runs.result import Result
from airflow_lakeflow.semantics.states import State
from tests.support.jobs import job, loop, task
from tests.support.on_databricks import REPAIR, RUN_NOW, dag_source, run_now_dag

CHAIN = job(task("a"), task("b", "a"), task("c", "b"), parameters={"day": "mon", "region": "eu"})


def hybrid(workspace, spec, conf=None, logical_date=None, **options):
    workspace.job_id = workspace.add_job(spec.settings)
    return workspace.run(spec, conf, logical_date, mode="job", **options)


def parameters(workspace, key):
    return [work.body["base_parameters"] for work in workspace.executions(key)]


@pytest.mark.versions
def test_clearing_a_failure_repairs_it_with_its_parameters_and_clearing_a_success_runs_anew(workspace):
    # https://github.com/apache/airflow/issues/29250, /pull/46704, /pull/69998 and /pull/71358
    workspace.script("b", attempts=["failed", "failed", "success"])
    run = hybrid(workspace, CHAIN, {"day": "tue", "undeclared": "x"})
    assert (run.state, run.task("job").try_number, workspace.ran()) == ("failed", 1, ["a", "b"])
    [request] = workspace.received(RUN_NOW)
    assert request.keys() == {"job_id", "job_parameters", "idempotency_token"}
    assert request["job_parameters"] == {"day": "tue"}

    changed = [{"name": "day", "default": "mon"}, {"name": "region", "default": "us"}]
    workspace.call(
        "POST 2.2/jobs/reset", job_id=workspace.job_id, new_settings=CHAIN.settings | {"parameters": changed}
    )
    workspace.fault(REPAIR, status=503, after=True)
    assert workspace.clear(run, conf={"day": "wed"}).state == "failed"
    assert workspace.clear(run).state == "success"
    assert (workspace.ran(), len(workspace.runs())) == (["a", "b", "b", "b", "c"], 1)
    assert parameters(workspace, "b") == [{"day": "tue", "region": "eu"}] * 3

    run = workspace.clear(run)
    assert (run.state, workspace.ran()[5:]) == ("success", ["a", "b", "c"])
    assert run.task("job").xcoms["return_value"] == workspace.runs()[1].run_id


def test_a_job_of_one_task_runs_anew_with_its_parameters(workspace):
    workspace.script("a", attempts=["failed", "success"])
    run = hybrid(workspace, job(task("a"), parameters={"day": "mon"}), {"day": "tue"}, deferrable=False)
    assert workspace.clear(run, conf={}).state == "success"
    assert (parameters(workspace, "a"), workspace.received(REPAIR)) == ([{"day": "tue"}] * 2, [])


def test_a_repair_made_in_the_workspace_is_followed_and_not_repeated(workspace):
    workspace.script("b", attempts=["failed", "success"], seconds=0.3)
    run = hybrid(workspace, CHAIN)
    repair = {"rerun_all_failed_tasks": True, "run_id": workspace.runs()[0].run_id}
    workspace.call("POST 2.2/jobs/runs/repair", **repair)
    assert (workspace.clear(run).state, workspace.ran()) == ("success", ["a", "b", "b", "c"])


def test_a_deleted_run_is_made_anew_after_a_clear(workspace):
    workspace.script("b", attempts=["failed", "success"])
    run = hybrid(workspace, CHAIN)
    workspace.call("POST 2.2/jobs/runs/delete", run_id=workspace.runs()[0].run_id)
    assert (workspace.clear(run).state, workspace.ran()) == ("success", ["a", "b", "a", "b", "c"])


@pytest.mark.parametrize(("strict", "state"), [(False, "success"), (True, "failed")])
def test_success_with_failures_names_the_failed_tasks(workspace, strict, state):
    # https://github.com/databricks/dbt-databricks/pull/1477
    workspace.on_task("load", lambda _: Result(State.FAILED, "No such table", "File load, line 3"))
    job_id = workspace.add_job(job(task("load"), task("tidy", "load", run_if="ALL_DONE")).settings)
    ended = workspace.run(run_now_dag("by_hand", f"job_id={job_id}, strict={strict}")).task("job")
    assert (ended.state, ended.try_number) == (state, 1)
    for text in (
        "SUCCESS_WITH_FAILURES",
        "Root cause: load",
        "load FAILED: No such table",
        "File load, line 3",
    ):
        assert text in ended.log


def test_strict_reaches_a_translated_job_through_default_args(workspace):
    spec = job(task("load"), task("tidy", "load", run_if="ALL_DONE"))
    workspace.add_job(spec.settings)
    workspace.script("load", attempts=["failed"])
    source = dag_source(spec, mode="job").replace("DAG(", "DAG(default_args={'strict': True},")
    assert (workspace.run(source).state, workspace.runs()[0].state) == ("failed", "SUCCESS_WITH_FAILURES")


def test_the_root_cause_in_a_loop_is_the_failed_iteration(workspace):
    workspace.on_task(
        "each", lambda work: Result(State.FAILED, "bad item") if work.attempt.iteration.item == 120 else None
    )
    run = hybrid(
        workspace, job(loop("all", inputs=str(list(range(130))), concurrency=100, nested=task("each")))
    )
    assert "all FAILED: bad item" in run.task("job").log


def test_a_run_that_lakeflow_skipped_fails_and_says_why(workspace):
    # https://github.com/dagster-io/dagster/issues/13668
    workspace.script("a", seconds=600)
    workspace.start_run(workspace.add_job(CHAIN.settings))
    run = workspace.run(CHAIN, mode="job")
    assert (run.state, len(workspace.received(RUN_NOW))) == ("failed", 1)
    assert "did no work" in run.task("job").log
    assert "maximum concurrent runs" in run.task("job").log
    workspace.script("a")
    workspace.advance(700)
    assert (workspace.clear(run).state, workspace.received(REPAIR)) == ("success", [])


def test_a_cancelled_run_is_not_launched_again(workspace):
    workspace.script("a", seconds=600)
    workspace.cancel_when_polled()
    assert (hybrid(workspace, CHAIN).state, workspace.ran()) == ("failed", ["a"])


def test_the_latest_attempt_of_each_of_250_tasks_counts(workspace):
    # https://github.com/apache/airflow/pull/62822
    for number in range(0, 250, 10):
        workspace.script(f"t{number}", attempts=["failed", "success"])
    workspace.script("t249", attempts=["failed"])
    log = (
        hybrid(workspace, job(*(task(f"t{number}", max_retries=1) for number in range(250)))).task("job").log
    )
    assert all(f"t{number} " in log for number in range(250))
    assert ("Root cause: t249" in log, "Also failed" in log) == (True, False)


def test_the_trigger_time_is_the_dag_runs_and_other_references_stay_lakeflows(workspace):
    # https://github.com/apache/airflow/issues/46529
    defaults = {
        "day": "{{job.trigger.time.iso_date}}/{{job.run_id}}",
        "id": "{{job.id}}",
        "from": "",
        "own": "",
    }
    spec = job(task("a"), task("b"), parameters=defaults)
    conf = {"from": "{{backfill.iso_date}}", "only": "a"}
    hybrid(workspace, spec, conf, datetime(2024, 3, 1, tzinfo=UTC), parameters={"own": "{{ ds_nodash }}"})
    sent = {"day": "2024-03-01/{{job.run_id}}", "from": "2024-03-01", "own": "20240301"}
    assert (workspace.received(RUN_NOW)[0]["job_parameters"], workspace.ran()) == (sent, ["a"])


def test_by_hand_it_renders_its_arguments_and_refuses_an_undeclared_parameter(workspace):
    workspace.add_job(CHAIN.settings)
    source = run_now_dag("by_hand", "job_name='{{ \"job\" }}', parameters={'day': '{{ ds }}', 'region': 7}")
    workspace.run(source, {"day": "ignored"}, datetime(2024, 3, 1, tzinfo=UTC))
    assert parameters(workspace, "a") == [{"day": "2024-03-01", "region": "7"}]
    refused = workspace.run(run_now_dag("by_hand", "job_name='job', parameters={'dy': ''}")).task("job")
    assert (refused.state, refused.try_number, len(workspace.runs())) == ("failed", 1, 1)
    assert "does not declare the parameter 'dy'" in refused.log


def test_a_finished_run_is_judged_by_its_own_times(workspace):
    # https://github.com/apache/airflow/issues/44759: Airflow looks again only after the limit has passed.
    job_id = workspace.add_job(CHAIN.settings)
    workspace.fault("jobs/runs/get", status=429, retry_after=3)
    run = workspace.run(run_now_dag("late", f"job_id={job_id}, execution_timeout=timedelta(seconds=2)"))
    assert (run.state, workspace.ran()) == ("success", ["a", "b", "c"])


def test_a_job_in_a_larger_dag_waits_for_its_upstream_and_gates_its_downstream(workspace):
    # https://github.com/apache/airflow/issues/51598 and /47024
    job_id = workspace.add_job(CHAIN.settings)
    workspace.script("c", attempts=["failed"])
    source = run_now_dag("larger", f"job_id={job_id}")
    source += "    Work(task_id='before') >> dag.get_task('job') >> Work(task_id='after')\n"
    assert (workspace.run(source, {"fail": ["before"]}).states["job"], workspace.requests) == (
        "upstream_failed",
        [],
    )
    assert workspace.run(source).states == {"before": "success", "job": "failed", "after": "upstream_failed"}


@pytest.mark.parametrize("mode", ["job", "tasks"])
def test_an_earlier_trys_event_does_not_pass_for_this_ones(workspace, mode):
    spec = job(task("a"))
    earlier = workspace.start_run(workspace.add_job(spec.settings))
    workspace.advance(10)
    event = {"run_id": earlier, "attempt": 1, "repairs": 0, "forgettable": False, "try_number": 0}
    source = dag_source(spec, mode=mode)
    source += f"dag.tasks[0].execute = lambda context: context['task'].execute_complete(context, {event})\n"
    assert (workspace.run(source).state, workspace.ran()) == ("success", ["a", "a"])
