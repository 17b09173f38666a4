"""Which requests get OpenLineage's parent run. The stock operators' functions say what it should be."""

import json
import sys
from datetime import UTC, datetime
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from airflow_lakeflow.runtime.ecosystem.parent_run import PARAMETER, run_now_with_parent, task_with_parent
from tests.support.jobs import job_settings, loop, task

NOTEBOOK = task("a", notebook_task={"notebook_path": "/a"}, new_cluster={"spark_conf": {"x": "y"}})
WHEEL = task("w", python_wheel_task={"package_name": "p", "entry_point": "e", "named_parameters": {}})
POSITIONAL = task("p", python_wheel_task={"package_name": "p", "entry_point": "e", "parameters": ["1"]})


@pytest.fixture(autouse=True)
def switched_on(monkeypatch):
    monkeypatch.setenv("AIRFLOW__OPENLINEAGE__SPARK_INJECT_PARENT_JOB_INFO", "True")
    monkeypatch.setattr("airflow.providers.openlineage.conf.is_disabled", lambda: False)


def running(try_number=1, tries=None):
    dag_run = SimpleNamespace(conf={}, clear_number=0, logical_date=datetime(2024, 3, 1, tzinfo=UTC))
    ti = SimpleNamespace(
        dag_id="d",
        task_id="t",
        map_index=-1,
        try_number=try_number,
        dag_run=dag_run,
        get_template_context=dict,
    )
    return SimpleNamespace(ti=ti, tries=tries or try_number, log=Mock())


def run_now(run, *tasks, request=None, **settings):
    saved = {"settings": job_settings(*tasks, **settings)}
    return run_now_with_parent(run, {"job_id": 1, **(request or {})}, lambda: saved)


def test_a_notebook_and_its_cluster_get_what_the_stock_operator_sends(monkeypatch):
    from airflow.providers.databricks.utils import openlineage as stock

    monkeypatch.setattr(stock, "_is_openlineage_provider_accessible", lambda: True)
    context, ours = {"ti": running().ti}, task_with_parent(running(), NOTEBOOK, 1)
    theirs = stock.inject_openlineage_properties_into_databricks_job(NOTEBOOK, context, True, False)
    parameters = stock.inject_openlineage_context_into_databricks_job_parameters({}, context)
    assert ours["new_cluster"] == theirs["new_cluster"] != NOTEBOOK["new_cluster"]
    assert ours["notebook_task"]["base_parameters"] == parameters
    assert run_now(running(), NOTEBOOK)["job_parameters"] == parameters


def test_every_try_sends_an_attempt_alike():
    first = task_with_parent(running(1), NOTEBOOK, 1)
    assert task_with_parent(running(3), NOTEBOOK, 1) == first
    assert task_with_parent(running(3), NOTEBOOK, 2) != first
    assert task_with_parent(running(3, tries=1), NOTEBOOK, 1) != first


def test_a_wheel_gets_the_parameter_only_from_a_job_that_declares_it():
    assert task_with_parent(running(), WHEEL, 1) == WHEEL
    declared = WHEEL | {"python_wheel_task": {"named_parameters": {PARAMETER: ""}}}
    sent = task_with_parent(running(), declared, 1)["python_wheel_task"]["named_parameters"]
    assert json.loads(sent[PARAMETER])["parent"]["job"]["name"] == "d.t"
    assert run_now(running(), WHEEL, parameters={PARAMETER: ""})["job_parameters"] == sent
    assert run_now(running(), POSITIONAL)["job_parameters"] == sent


@pytest.mark.parametrize(
    ("tasks", "asked", "why"),
    [
        ([NOTEBOOK, WHEEL], {}, "w may refuse"),
        ([loop("each", nested=WHEEL)], {}, "each may refuse"),
        ([task("child", run_job_task={"job_id": 2})], {}, "child may refuse"),
        ([NOTEBOOK], {"notebook_params": {"x": "y"}}, "beside notebook_params"),
        ([NOTEBOOK], {"job_parameters": {"x": "y" * 9_900}}, "too long"),
    ],
)
def test_a_run_that_it_could_fail_goes_without_and_says_why(tasks, asked, why):
    run = running()
    assert run_now(run, *tasks, request=asked) == {"job_id": 1, **asked}
    assert why in str(run.log.warning.call_args)


def test_a_parent_that_the_user_named_stays():
    asked = {"job_parameters": {PARAMETER: "mine"}}
    assert run_now(running(), NOTEBOOK, request=asked) == {"job_id": 1, **asked}


@pytest.mark.parametrize(("setting", "warnings"), [("False", 0), ("True", 1)])
def test_without_the_provider_nothing_changes(monkeypatch, setting, warnings):
    monkeypatch.setenv("AIRFLOW__OPENLINEAGE__SPARK_INJECT_PARENT_JOB_INFO", setting)
    monkeypatch.setitem(sys.modules, "airflow.providers.openlineage.conf", None)
    run = running()
    assert (task_with_parent(run, NOTEBOOK, 1), run.log.warning.call_count) == (NOTEBOOK, warnings)
