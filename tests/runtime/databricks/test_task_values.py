"""Task values and outputs that cross from one run to another."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_lakeflow.runs.result import Result
from airflow_lakeflow.semantics.states import State
from airflow_lakeflow.spec.code.value_uses import find_uses
from airflow_lakeflow.spec.loading import load_jobs
from airflow_lakeflow.workspace import bridge
from tests.support.cli import cli
from tests.support.jobs import job, job_settings, loop, task
from tests.support.on_databricks import SUBMIT, Workspace

HEADER = "# Databricks notebook source\n"
GET, SET = "dbutils.jobs.taskValues.get", "dbutils.jobs.taskValues.set"


class Texts(dict):
    def read(self, path):
        return next(((name, self[name]) for name in (path, f"{path}.py") if name in self), None)

    def names(self, folder):
        return frozenset(
            name[len(folder) + 1 :].split("/")[0] for name in self if name.startswith(f"{folder}/")
        )


@pytest.mark.parametrize(
    ("code", "gets", "sets"),
    [
        (f"{GET}('a', 'n', 0)\n{SET}('m', 1)", {("a", "n")}, {"m"}),
        (f"x = {GET}(\r\n  key='n', taskKey='a')\r\n", {("a", "n")}, set()),
        (f"{GET}(source, f'n{{i}}')\n{SET}(**pair)", {(None, None)}, {None}),
        ("values = dbutils.jobs.taskValues\nvalues.get('a', 'n')", {(None, None)}, {None}),
        (f"# {GET}('a', 'n')\nprint('no taskValues here')", set(), set()),
        (f"%pip install x\n{GET}('a', 'n')", {("a", "n")}, set()),
        (f"def broken(:\n{GET}('a', 'n')", {(None, None)}, {None}),
        (
            f"SELECT 1\n\n-- COMMAND ----------\n\n-- MAGIC %python\n-- MAGIC {GET}('a', 'n')",
            {("a", "n")},
            set(),
        ),
        ("# MAGIC %run ../shared/setup", {("setup", "n")}, set()),
        ("import os, helpers.values as v", {("helper", "n")}, {"deep"}),
        ("from helpers import (\n  other,  # unused\n  values,\n)", {("helper", "n")}, {"deep"}),
    ],
)
def test_uses_are_found_in_the_code_and_in_what_it_runs_and_imports(code, gets, sets):
    files = {
        "/jobs/nb.py": code,
        "/shared/setup.py": f"{GET}('setup', 'n')\n# COMMAND ----------\n# MAGIC %run ../jobs/nb.py",
        "/jobs/helpers/values.py": f"from . import deep\n{GET}('helper', 'n')",
        "/jobs/helpers/deep.py": f"{SET}('deep', 1)",
    }
    uses = find_uses("/jobs/nb.py", Texts(files))
    assert (uses.gets, uses.sets, uses.unread) == (gets, sets, [])


_PIECES = [
    f"{GET}(",
    "'a'",
    ",",
    ")",
    "\n",
    "%run ",
    "# MAGIC ",
    "import ",
    "from .",
    "\0",
    "\\",
    "{",
    '"cells"',
]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.sampled_from(_PIECES) | st.text(max_size=3), max_size=12), st.sampled_from([".py", ".ipynb"])
)
def test_any_text_is_read_or_listed_as_unread(pieces, suffix):
    path = f"/nb{suffix}"
    uses = find_uses(path, Texts({path: "".join(pieces)}))
    assert path not in uses.unread or suffix == ".ipynb"


def bundle(folder, tasks, **notebooks):
    for name, code in notebooks.items():
        (folder / f"{name}.py").write_text(HEADER + code)
    for one in tasks:
        one["notebook_task"]["notebook_path"] = f"./{one['task_key']}.py"
    config = {"bundle": {"name": "b"}, "resources": {"jobs": {"job": job_settings(*tasks)}}}
    (folder / "databricks.yml").write_text(json.dumps(config))
    return load_jobs(folder).one()


def test_values_reach_code_unchanged_even_from_a_failed_task(embedded_airflow, tmp_path):
    spec = bundle(
        tmp_path,
        [task("make"), task("plain", "make", run_if="ALL_DONE"), task("use", "plain")],
        make=f"{SET}('v', {{'ref': '{{{{job.id}}}}', 'n': [1.5, None]}})\nraise ValueError('after setting')",
        plain="pass",
        use=f"assert {GET}('make', 'v', 0) == {{'ref': '{{{{job.id}}}}', 'n': [1.5, None]}}\n"
        f"assert {GET}('make', 'never', 7) == 7",
    )
    with Workspace(embedded_airflow, run_code=True) as workspace:
        workspace.deploy(spec)
        workspace.add_bridge()
        run = workspace.run(spec)
    assert [run.states[key] for key in ("make", "plain", "use")] == ["failed", "success", "success"]
    assert [len(request["tasks"]) for request in workspace.received(SUBMIT)] == [2, 1, 2]
    assert "${" not in str(workspace.received(SUBMIT))


def test_a_value_that_the_bridge_lost_fails_its_reader_instead_of_giving_the_default(workspace, tmp_path):
    spec = bundle(tmp_path, [task("make"), task("use", "make")], make="pass", use=f"{GET}('make', 'v', 0)")
    workspace.add_bridge()
    workspace.script("airflow_lakeflow_bridge", attempts=["failed"])
    run = workspace.run(spec)
    assert (run.states["make"], run.states["use"], workspace.submitted("use")) == ("success", "failed", [])
    assert "values-lost" in run.task("use").log


def test_a_producer_that_never_read_its_run_does_not_leave_its_reader_the_default(workspace, tmp_path):
    tasks = [task("make"), task("use", "make", run_if="ALL_DONE")]
    spec = bundle(tmp_path, tasks, make="pass", use=f"{GET}('make', 'v', 0)")
    workspace.add_bridge()
    workspace.fault("jobs/runs/get", status=404)
    run = workspace.run(spec)
    assert (run.states["make"], run.states["use"], workspace.submitted("use")) == ("failed", "failed", [])
    assert "values-lost" in run.task("use").log


@pytest.mark.parametrize("text", [None, bridge.source() + "steal()\n"], ids=["missing", "edited"])
def test_nothing_is_launched_or_written_without_the_true_bridge(workspace, text):
    if text:
        workspace.add_file(bridge.DEFAULT_PATH, text, "PYTHON")
    run = workspace.run(job(task("a"), task("b", "a", parameters={"n": "{{tasks.a.values.n}}"})))
    assert (run.states["a"], {request.method for request in workspace.requests}) == ("failed", {"GET"})
    assert "airflow-lakeflow bridge" in run.task("a").log


def test_code_that_was_not_there_to_translate_is_checked_in_the_workspace(workspace):
    workspace.add_bridge()
    workspace.script("a", values={"n": 1, "other": 2})
    workspace.add_file("/Shared/lib", f"{HEADER}{GET}('a', 'other', 0)", "PYTHON")
    workspace.add_file("/Shared/lost", f"{HEADER}# MAGIC %run ./lib", "PYTHON")
    workspace.add_file("/Shared/kept", f"{HEADER}{GET}('a', 'n', 0)", "PYTHON")
    seen = []
    workspace.on_task("kept", lambda work: seen.append(work.attempt.values_of("a")))
    run = workspace.run(
        job(task("a"), task("lost", "a"), task("kept", "a", parameters={"n": "{{tasks.a.values.n}}"}))
    )
    assert (run.states["lost"], run.states["kept"], seen) == ("failed", "success", [{"n": 1}])
    assert "gets the task value other of a" in run.task("lost").log
    assert "lost" not in workspace.ran()


@pytest.mark.parametrize(
    "subject", [{"file": {"path": "/Shared/q.sql"}}, {"query": {"query_id": "q"}}], ids=str
)
def test_sql_rows_feed_a_loop_and_only_a_saved_query_needs_the_bridge(workspace, subject):
    if "query" in subject:
        workspace.add_bridge()
    workspace.script("sql", output={"rows": [{"name": "x"}, {"name": ""}]})
    each = task("each", parameters={"name": "{{input.name}}"})
    sql = task("sql", sql_task={"warehouse_id": "w", **subject})
    run = workspace.run(job(sql, loop("all", "sql", inputs="{{tasks.sql.output.rows}}", nested=each)))
    assert run.state == "success"
    assert [work.body["base_parameters"]["name"] for work in workspace.executions("each")] == ["x", ""]


@pytest.mark.parametrize("key", ["each", "all"])
def test_values_set_in_a_loop_are_gathered_in_order(workspace, key):
    workspace.add_bridge()
    workspace.on_task(
        "each", lambda work: Result(State.SUCCESS, values={"v": work.body["base_parameters"]["i"]})
    )
    each = task("each", parameters={"i": "{{input}}"})
    workspace.add_file("/Shared/lost", f"{HEADER}{GET}('{key}', 'other', 0)", "PYTHON")
    use = task("use", "all", parameters={"v": f"{{{{tasks.{key}.values.v}}}}"})
    run = workspace.run(job(loop("all", nested=each), use, task("lost", "all")))
    assert workspace.executions("use")[0].body["base_parameters"] == {"v": '["1","2"]'}
    assert (run.states["lost"], "lost" in workspace.ran()) == ("failed", False)


def test_the_command_installs_once_and_replaces_nothing_unasked(monkeypatch):
    pytest.importorskip("databricks.sdk")
    with Workspace() as workspace:
        for name, value in workspace.env.items():
            monkeypatch.setenv(name, value)
        assert (cli("bridge", "--print").out, workspace.requests) == (bridge.source(), [])
        assert "Put the bridge" in cli("bridge").out
        assert "already" in cli("bridge").out
        workspace.add_file("/Shared/mine", "print(1)", "PYTHON")
        refused = cli("bridge", "--path", "/Shared/mine")
        assert (refused.status, "--overwrite" in refused.err) == (1, True)
        assert len(workspace.received("workspace/import")) == 1
        assert "lakeflow_bridge_path" in cli("bridge", "--path", "/Shared/mine", "--overwrite").out
        workspace.fault("workspace/mkdirs", status=403)
        denied = cli("bridge", "--path", "/locked/bridge")
        assert (denied.status, workspace.token in denied.err) == (1, False)
        assert cli("bridge", "--path", "bridge").status == 2
