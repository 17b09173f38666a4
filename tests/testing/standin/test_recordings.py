"""The stand-in, made to repeat runs that were recorded on a real workspace, answers in the same shapes."""

import json

import pytest

from airflow_lakeflow.runs.result import Result
from airflow_lakeflow.semantics.states import State
from airflow_lakeflow.testing.standin import StandIn
from tests.support.standin import http

RECORDINGS = [
    *("alert_states", "cancelled", "failed_no_probe_leaf", "for_each", "only_plus_transform"),
    *("probe_failure", "probe_success", "probe_upstream_failed", "wheel_logs"),
]
SETTINGS = ("task_key", "depends_on", "run_if", "environment_key")
NOT_PLAYED = {"effective_performance_target", "error_message_stats", "parent_run_id"}
"""Fields that a workspace sent and the stand-in does not."""
SOMETIMES = {"format", "environments", "run_if", "depends_on", "task_key"}
"""Fields that the recordings have in some responses only."""


def shape(value, path=""):
    """Every path in a response, with its JSON type."""
    if isinstance(value, list):
        return {entry for item in value for entry in shape(item, f"{path}[]")}
    if isinstance(value, dict):
        fields = ((name, item) for name, item in value.items() if name not in NOT_PLAYED | SOMETIMES)
        return {entry for name, item in fields for entry in shape(item, f"{path}.{name}")} | {path}
    return {f"{path}: {type(value).__name__}"}


def verdict(run):
    state, details = run["state"], run["status"]["termination_details"]
    flags = state["user_cancelled_or_timedout"], details["code"], details["type"]
    return state["life_cycle_state"], state["result_state"], *flags


def by_attempt(entries):
    return {(entry["task_key"], entry["attempt_number"]): entry for entry in entries}


def repeat(standin, recording):
    """Save the recorded job, make each piece of work end as it did, and run it."""
    run, outputs = recording["run"], recording["outputs"]
    iterations = [one for entries in recording.get("iterations", {}).values() for one in entries]
    worked = sorted([*run["tasks"], *iterations], key=lambda entry: entry["attempt_number"])

    def as_recorded(work):
        entry = next(one for one in worked if same_work(one, work))
        worked.remove(entry)
        output = outputs.get(str(entry["run_id"]), {})
        return Result(
            State(entry["state"]["result_state"]),
            output.get("error", ""),
            output.get("error_trace", ""),
            values={"row_count": 3},
            output=output.get("alert_output", {}),
            exit_value=output.get("notebook_output", {}).get("result"),
        )

    def same_work(entry, work):
        given = entry.get("resolved_values", {}).get("notebook_task", {}).get("base_parameters", {})
        return (
            entry["task_key"] == work.task_key
            and given.items() <= work.body.get("base_parameters", {}).items()
        )

    standin.on_task("*", as_recorded)
    tasks = {
        entry["task_key"]: {name: entry[name] for name in entry if name in SETTINGS or name.endswith("_task")}
        for entry in run["tasks"]
    }
    parameters = run.get("job_parameters", [])
    environments = {task["environment_key"] for task in tasks.values() if "environment_key" in task}
    job_id = standin.add_job(
        {
            "tasks": list(tasks.values()),
            "parameters": [{"name": one["name"], "default": one["default"]} for one in parameters],
            "environments": [{"environment_key": key} for key in environments],
        }
    )
    chosen = [entry["task_key"] for entry in run["tasks"] if entry["state"]["result_state"] != "DISABLED"]
    given = {one["name"]: one["value"] for one in parameters if "value" in one}
    started = standin.call("POST 2.2/jobs/run-now", job_id=job_id, job_parameters=given, only=chosen)
    if run["state"]["result_state"] == "CANCELED":
        standin.call("POST 2.2/jobs/runs/cancel", **started)
    standin.advance(1000)
    return http(standin, "GET 2.2/jobs/runs/get", run_id=started["run_id"])[1]


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recorded_run_comes_back_with_the_same_states_and_fields(test_data, name):
    recording = json.loads((test_data / "recorded-runs" / f"{name}.json").read_bytes())
    with StandIn(speed=0, seconds=10) as standin:
        run = repeat(standin, recording)
        ours, theirs = by_attempt(run["tasks"]), by_attempt(recording["run"]["tasks"])

        assert verdict(run) == verdict(recording["run"])
        assert shape(run) == shape(recording["run"])
        assert {key: verdict(one) for key, one in ours.items()} == {k: verdict(v) for k, v in theirs.items()}
        for key, entry in theirs.items():
            ask = {"run_id": ours[key]["run_id"]}
            if output := recording["outputs"].get(str(entry["run_id"])):
                shown = http(standin, "GET 2.2/jobs/runs/get-output", ask)[1]
                # One recording leaves `metadata` out.
                assert shape(shown) == shape({"metadata": shown["metadata"]} | output), key
            if iterations := recording.get("iterations", {}).get(str(entry["run_id"])):
                shown = http(standin, "GET 2.2/jobs/runs/get", ask, include_resolved_values=True)[1]
                assert shape(shown["iterations"]) == shape(iterations)
                assert list(map(verdict, shown["iterations"])) == list(map(verdict, iterations))
