import io
import json
import sys

import pytest

from airflow_lakeflow.errors import InputError
from airflow_lakeflow.spec.loading import job_from_settings, load_jobs
from airflow_lakeflow.spec.model import DeployValue
from tests.support.specs import bundle, codes, job, notebook, read, write

ETL = job(notebook("a"), notebook("b", "a"))
GET = {"job_id": 7, "created_time": 1, "creator_user_name": "ann", "settings": ETL}


@pytest.mark.parametrize(
    ("document", "job_id"),
    [
        (ETL, None),
        (GET, 7),
        ({"job_id": "7", "new_settings": ETL}, 7),
        ({"jobs": [GET], "has_more": False, "next_page_token": ""}, 7),
        ([GET], 7),
        ({**ETL, "job_id": 7.0, "created_time": 1}, 7),
        ({"run_name": "etl", "tasks": ETL["tasks"], "idempotency_token": "x"}, None),
        ({"environments": {"default": {"workflows": [ETL]}}}, None),
        ({"default": {"jobs": [ETL]}}, None),
    ],
)
def test_each_form_gives_the_same_settings(tmp_path, document, job_id):
    found = read(tmp_path, {"anything.txt": document}, "anything.txt").one()
    assert (found.key, found.job_id, found.settings, found.findings) == ("etl", job_id, ETL, ())
    assert all(
        task.settings is entry for task, entry in zip(found.tasks, found.settings["tasks"], strict=True)
    )


def test_replies_appended_by_a_shell_loop(tmp_path):
    text = json.dumps(GET, indent=1) + "\n" + json.dumps({"job_id": 8, "settings": job(name="next")})
    jobs = read(tmp_path, {"all.json": text})
    assert list(jobs) == ["etl", "next"]
    assert jobs["next"].location.line == text.count("\n") + 1


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(GET).encode("utf-16"))))
    found = load_jobs("-").one()
    assert (found.settings, found.location.file) == (ETL, "<stdin>")


def test_a_single_task_job_of_api_2_0(tmp_path):
    body = {"spark_jar_task": {"main_class_name": "Main"}, "existing_cluster_id": "c", "max_retries": 2}
    old = {"name": "Nightly model", "max_concurrent_runs": 1, "timeout_seconds": 60, **body}
    assert read(tmp_path, {"old.json": old}).one().settings == {
        "name": "Nightly model",
        "max_concurrent_runs": 1,
        "tasks": [{"task_key": "Nightly_model", "timeout_seconds": 60, **body}],
    }


@pytest.mark.parametrize(
    "document",
    [
        {"jobs": [GET], "has_more": True},
        {"jobs": [GET], "next_page_token": "abc"},
        {**GET, "next_page_token": "abc"},
        [{**GET, "has_more": True}],
        {"jobs": [{"job_id": 7, "settings": {"name": "etl", "format": "MULTI_TASK"}}]},
    ],
)
def test_a_listing_that_was_cut_short_is_refused(tmp_path, document):
    jobs = read(tmp_path, {"jobs.json": document})
    assert (list(jobs), codes(jobs.errors), jobs.refused) == ([], ["cut-short"], {})


STATE = {
    "id": "42",
    "url": "https://example.com/#job/42",
    "name": "etl",
    "always_running": False,
    "max_retries": 0,
    "notebook_task": [],
    "queue": [{"enabled": False}],
    "git_source": [{"url": "https://example.com/r", "provider": "gitHub", "branch": "main", "tag": ""}],
    "parameter": [{"name": "day", "default": ""}],
    "job_cluster": [{"job_cluster_key": "one", "new_cluster": [{"num_workers": 0, "autoscale": []}]}],
    "task": [
        {
            "task_key": "a",
            "job_cluster_key": "one",
            "depends_on": [],
            "disabled": False,
            "library": [{"whl": "/Volumes/a.whl", "jar": "", "pypi": []}],
            "notebook_task": [{"notebook_path": "a", "base_parameters": None}],
            "sql_task": [],
        }
    ],
}
RESOURCE = {"mode": "managed", "type": "databricks_job", "name": "this"}


@pytest.mark.parametrize(
    "state",
    [
        {"resources": [{**RESOURCE, "instances": [{"attributes": STATE}]}, {"type": "aws_s3_bucket"}]},
        {"values": {"root_module": {"child_modules": [{"resources": [{**RESOURCE, "values": STATE}]}]}}},
    ],
)
def test_terraform_state(tmp_path, state):
    found = read(tmp_path, {"terraform.tfstate": {"terraform_version": "1.9.0", **state}}).one()
    assert (found.key, found.job_id) == ("etl", 42)
    assert found.settings == {
        "name": "etl",
        "queue": {"enabled": False},
        "git_source": {"git_url": "https://example.com/r", "git_provider": "gitHub", "git_branch": "main"},
        "parameters": [{"name": "day", "default": ""}],
        "job_clusters": [{"job_cluster_key": "one", "new_cluster": {"num_workers": 0}}],
        "tasks": [
            {
                "task_key": "a",
                "job_cluster_key": "one",
                "libraries": [{"whl": "/Volumes/a.whl"}],
                "notebook_task": {"notebook_path": "a"},
            }
        ],
    }


def test_dbx_environments_names_and_local_files(tmp_path):
    script = {"spark_python_task": {"python_file": "file://src/main.py"}, "existing_cluster_name": "Shared"}
    environments = {"default": {"workflows": [ETL]}, "prod": {"workflows": [{"name": "old", **script}]}}
    files = {"conf/deployment.yml": {"environments": environments}, "src/main.py": ""}
    assert list(read(tmp_path, files)) == ["etl"]
    found = read(tmp_path, files, target="prod").one()
    cluster = found.tasks[0].settings["existing_cluster_id"]
    assert found.deploy_values == {cluster: DeployValue("lookup", "cluster", "Shared")}
    assert (found.root / found.tasks[0].local_file).resolve() == tmp_path / "src/main.py"
    assert codes(read(tmp_path, files, target="qa").errors) == ["unknown-target"]


def test_a_folder_of_everything(tmp_path):
    files = {
        "api/etl.json": job(name="api"),
        "shop/databricks.yml": bundle()["databricks.yml"],
        "ui.yaml": {"resources": {"jobs": {"ui": job()}}},
        "run.json": {"run_id": 1, "job_id": 7, "tasks": ETL["tasks"]},
        "scenario.yml": "tasks: {a: {attempts: [failed]}}",
        "playbook.yml": "- {name: web, tasks: [{name: install, apt: nginx}]}",
        "ci.yml": "jobs: {test: {steps: []}}",
        "chart.yaml": "{{- if .Values.on }}\na: [",
        "latin.json": '{"name": "caf\xe9"}'.encode("latin-1"),
        "empty.json": "",
        "slip.yml": {"resource": {"jobs": {"lost": job()}}},
        ".git/old.json": job(name="hidden"),
        "env/pyvenv.cfg": "",
        "env/sample.json": job(name="installed"),
    }
    jobs = read(tmp_path, files)
    assert (sorted(jobs), jobs.errors) == (["api", "etl", "ui"], [])
    assert codes(jobs.remarks) == ["skipped-file"] * 3


def test_a_spec_without_jobs_is_an_error(tmp_path):
    assert codes(read(tmp_path, {"package.json": {"name": "x"}}).errors) == ["no-jobs"]
    assert codes(load_jobs(tmp_path / "gone.json", lenient=True).errors) == ["file-error"]


def test_namesakes_both_survive_and_the_older_keeps_the_key(tmp_path):
    jobs = read(tmp_path, {"a.json": {"job_id": 9, "settings": job()}, "b.json": GET, "c.json": job()})
    assert {key: found.job_id for key, found in jobs.items()} == {"etl": 7, "etl-9": 9, "etl-c": None}
    assert [(note.code, note.job) for note in jobs["etl-9"].findings] == [("duplicate-job-key", "etl-9")]


def test_one_job_read_twice_is_one_job(tmp_path):
    write(
        tmp_path,
        {"get.json": GET, "list.json": {"jobs": [GET]}, "b/databricks.yml": bundle()["databricks.yml"]},
    )
    assert list(load_jobs(tmp_path, tmp_path / "get.json", tmp_path / "b")) == ["etl", "etl-shop"]


def test_an_export_folder(tmp_path):
    files = {
        "export.json": {"complete": True},
        "jobs/7.json": GET,
        "runs/7/1.json": "{broken, and never read: task_key: ",
        "sources/etl/a.sql": "SELECT 1",
        "sources/etl/config.json": job(name="data"),
    }
    for spec in ("", "export.json", "jobs/7.json"):
        found = read(tmp_path, files, spec).one()
        assert found.root == tmp_path / "sources"
        assert [task.local_file for task in found.tasks] == ["etl/a.sql", None]
    assert codes(read(tmp_path, {"export.json": {"complete": True, "format": 2}}).errors) == ["bad-value"]
    jobs = read(tmp_path, {"export.json": {"complete": False}})
    assert (list(jobs), codes(jobs.errors)) == ([], ["cut-short"])


def test_a_git_path_is_matched_within_the_repository(tmp_path):
    task = {"task_key": "a", "notebook_task": {"notebook_path": "src/a", "source": "GIT"}}
    files = {"deploy/jobs/etl.json": job(task), "src/a.ipynb": "", ".git/HEAD": ""}
    assert read(tmp_path, files).one().tasks[0].local_file == "../../src/a.ipynb"


def starts(number, *children):
    tasks = [{"task_key": f"run_{child}", "run_job_task": {"job_id": child}} for child in children]
    return {"job_id": number, "settings": job(*tasks, name=f"j{number}")}


def test_run_job_tasks_are_linked_by_id_to_three_levels(tmp_path):
    jobs = read(
        tmp_path, {"all.json": [starts(1, 2), starts(2, 3, 99), starts(3, 4), starts(4, 5), starts(5)]}
    )
    assert [task.child for task in jobs["j2"].tasks] == [jobs["j3"], None]
    assert {key: codes(errors) for key, errors in jobs.unreadable.items()} == {"j1": ["job-nesting"]}


def test_jobs_that_start_each_other_are_refused(tmp_path):
    jobs = read(tmp_path, {"all.json": [starts(1, 2), starts(2, 1), starts(3)]})
    assert list(jobs) == ["j3"]
    assert "j1 -> j2 -> j1" in jobs.unreadable["j1"][0].message


def test_settings_in_memory_are_cleaned_and_checked():
    found = job_from_settings(job(notebook("a", max_retries="2", run_if=None)), key="k", job_id=3)
    assert (found.key, found.job_id, found.tasks[0].settings) == ("k", 3, notebook("a", max_retries=2))
    with pytest.raises(InputError, match="no task 'b'"):
        job_from_settings(job(notebook("a", "b")))


def test_choosing_one_job(tmp_path):
    jobs = read(tmp_path, {"all.json": [job(name="orders"), job(name="items"), job(notebook("a", "a"))]})
    assert jobs.one("orders").name == "orders"
    for key, message in (("order", "Did you mean 'orders'"), ("etl", "cycle"), (None, "cycle")):
        with pytest.raises(InputError, match=message):
            jobs.one(key)
    with pytest.raises(InputError, match="orders, items"):
        jobs.only(["orders", "items"]).one()
