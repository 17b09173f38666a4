from random import Random

import pytest

from airflow_lakeflow import compare
from airflow_lakeflow.errors import InputError
from airflow_lakeflow.spec.loading import job_from_settings
from airflow_lakeflow.translate.options import Options
from tests.support.jobs import condition, job, loop, task
from tests.support.random_jobs import random_estate

EVERYTHING = job(
    task("load", max_retries=2),
    condition("check", "load", left="{{tasks.load.values.rows}}", op="GREATER_THAN", right="5"),
    loop("tables", "load", nested=task("table", max_retries=1)),
    task("rebuild", "check:true"),
    task("tidy", "rebuild", run_if="ALL_DONE"),
    task("alert", "tables", "load", run_if="AT_LEAST_ONE_FAILED"),
)
SCRIPT = {
    "tasks": {
        "load": {"attempts": ["failed", "success"], "values": {"rows": 1}},
        "table": {"iterations": {1: {"attempts": ["failed"]}}},
    }
}


@pytest.mark.parametrize("real", [False, pytest.param(True, marks=pytest.mark.versions)])
def test_three_columns(real, embedded_airflow):
    comparison = compare(EVERYTHING, SCRIPT, naive=True, real=real, airflow=embedded_airflow)
    ours, naive = comparison.runs[0].columns
    assert ours.states == {
        "load": "success",
        "check": "success",
        "tables": "failed",
        "rebuild": "skipped",
        "tidy": "skipped",
        "alert": "success",
    }
    assert (ours.attempts["load"], ours.attempts["tables"], ours.result, ours.real) == (2, 3, "success", real)
    assert naive.states == {**ours.states, "tidy": "success"}
    assert [(each.subject, each.task) for each in comparison.differences] == [("naive", "tidy")]
    assert "success  <- differs" in str(comparison)


@pytest.mark.versions
def test_real_airflow_confirms_a_state_a_race_and_an_early_start(embedded_airflow):
    made = job(
        condition("check"),
        task("load"),
        task("publish", "check:true", "load"),
        task("alert", "load", "check:true", run_if="AT_LEAST_ONE_FAILED"),
    )
    found = compare(made, naive=True, real=True, airflow=embedded_airflow).differences
    assert {(each.kind, each.lakeflow, each.confirmed) for each in found} >= {
        ("state", "SUCCESS", True),
        ("state", "UPSTREAM_FAILED", True),
        ("order", "waits for load", True),
        ("result", "FAILED", True),
    }
    assert all(each.confirmed for each in found)


@pytest.mark.versions
def test_job_mode_in_real_airflow(embedded_airflow):
    comparison = compare(EVERYTHING, SCRIPT, real=True, options=Options(mode="job"), airflow=embedded_airflow)
    assert comparison, comparison
    assert comparison.runs[0].columns[0].states["tables"] == "failed"


def test_the_model_follows_retries_timeouts_cancels_and_bad_inputs():
    compared = 0
    for seed in range(150):
        (parent, _), scenario = random_estate(Random(seed))
        scenario.pop("jobs", None)
        parent["settings"].pop("timeout_seconds", None)
        comparison = compare(job_from_settings(parent["settings"]), scenario)
        assert comparison, (seed, comparison)
        compared += any(count > 1 for count in comparison.runs[0].columns[0].attempts.values())
    assert compared > 50


@pytest.mark.parametrize(
    ("made", "scenario", "real", "words"),
    [
        (job(task("a"), max_concurrent_runs=0), {}, True, "skips every run"),
        (job(task("a")), {"cancel_at": 1}, False, "cannot cancel"),
        (job(task("a"), timeout_seconds=5), {"tasks": {"a": {"seconds": 9}}}, False, "Use --real"),
        (job(task("a", max_retries=-1)), {"tasks": {"a": {"attempts": "failed"}}}, True, "over 100 times"),
    ],
)
def test_a_scenario_that_cannot_be_played_is_refused(made, scenario, real, words, embedded_airflow):
    with pytest.raises(InputError, match=words):
        compare(made, scenario, real=real, airflow=embedded_airflow)


@pytest.mark.versions
def test_a_job_whose_name_is_not_ascii_runs_in_real_airflow(embedded_airflow):
    check = condition("check", "load", left="{{tasks.load.values.rows}}", right="1")
    made, script = job(task("load"), check, name="注文 été"), {"tasks": {"load": {"values": {"rows": 1}}}}
    comparison = compare(made, script, real=True, airflow=embedded_airflow)
    assert comparison.runs[0].columns[0].states == {"load": "success", "check": "success"}


@pytest.mark.parametrize(
    ("script", "attempts"),
    [({"seconds": 10}, 2), ({"seconds": 10, "attempts": ["failed"]}, 1)],
    ids=["the third item never starts", "the retry never starts"],
)
def test_a_loop_that_times_out_makes_as_many_attempts_on_both_sides(embedded_airflow, script, attempts):
    nested = task("each", max_retries=1, min_retry_interval_millis=20_000)
    timed = job(
        loop("all", inputs="[1, 2, 3]" if attempts == 2 else "[1]", timeout_seconds=15, nested=nested)
    )
    result = compare(timed, {"tasks": {"all": script}}, real=True, airflow=embedded_airflow)
    [column] = result.runs[0].columns
    assert (result.differences, column.attempts) == ([], {"all": attempts})
