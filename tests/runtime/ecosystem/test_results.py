"""The results and the times that are read from a finished run."""

import json
from types import SimpleNamespace
from unittest.mock import Mock

from airflow_lakeflow.runs.decode import run_from_api
from airflow_lakeflow.runtime.ecosystem import metrics
from tests.support.jobs import condition, job, task


def test_job_mode_leaves_each_tasks_result_after_a_failure_and_after_its_repair(workspace):
    spec = job(condition("c"), task("no", "c:false"), task("a", "c:true"), task("b", "a"))
    workspace.add_job(spec.settings)
    workspace.script("a", attempts=["failed", "success"])

    def results(run):
        found = run.task("job").xcoms["task_results"]
        return {key: (each["state"], each["attempts"], each["outcome"]) for key, each in found.items()}

    run = workspace.run(spec, mode="job", deferrable=False)
    settled = {"c": ("SUCCESS", 1, "true"), "no": ("EXCLUDED", 0, None)}
    assert results(run) == settled | {"a": ("FAILED", 1, None), "b": ("UPSTREAM_FAILED", 0, None)}
    run = workspace.clear(run)
    assert results(run) == settled | {"a": ("SUCCESS", 2, None), "b": ("SUCCESS", 1, None)}
    xcoms, [made] = run.task("job").xcoms, workspace.runs()
    assert (xcoms["return_value"], xcoms["task_results"]["a"]["run_id"]) == (made.run_id, made["a"].run_id)


def test_job_mode_logs_a_tasks_failure_while_the_run_goes_on(workspace):
    spec = job(task("a"), task("slow"))
    workspace.add_job(spec.settings)
    workspace.script("a", attempts=["failed"])
    workspace.script("slow", seconds=600)

    def release_after_the_failure(request):
        if len(workspace.received("jobs/runs/get")) > 3 and workspace.executions("a")[0].state:
            seen.append(request)
            workspace.advance(600 * (len(seen) == 2))
        return workspace.call("GET 2.1/jobs/runs/get", **request.args)

    seen = []
    workspace.route("GET 2.2/jobs/runs/get", release_after_the_failure)
    log = workspace.run(spec, mode="job", deferrable=False).task("job").log
    assert log.index("Task a ended FAILED") < log.index("Job job: FAILED")
    assert log.count("Task slow is RUNNING") == 1


def timed(monkeypatch, document, timing):
    monkeypatch.setattr(metrics, "stats", lambda: SimpleNamespace(timing=timing))
    run = SimpleNamespace(ti=SimpleNamespace(dag_id="d", task_id="t"), log=Mock())
    metrics.time_run_and_attempts(run, run_from_api(document))
    return run


def test_the_times_are_those_of_a_recorded_run(test_data, monkeypatch):
    document, sent = json.loads((test_data / "recorded-runs/cancelled.json").read_text())["run"], {}
    timed(monkeypatch, document, lambda name, value, tags: sent.update({name: value.total_seconds()}))
    [attempt] = document["tasks"]
    assert sent == {
        "lakeflow.job.queue_duration": 0,
        "lakeflow.job.run_duration": document["run_duration"] / 1000,
        "lakeflow.task.queue_duration": 0,
        "lakeflow.task.setup_duration": attempt["setup_duration"] / 1000,
        "lakeflow.task.run_duration": attempt["execution_duration"] / 1000,
    }


def test_a_metric_that_cannot_be_sent_is_only_a_warning(monkeypatch):
    document = {"run_id": 1, "start_time": 1000, "end_time": 2000, "state": {"result_state": "SUCCESS"}}
    run = timed(monkeypatch, document, Mock(side_effect=OSError("no route")))
    assert "no route" in str(run.log.warning.call_args)
