"""Saved jobs and the workspace around them, through Databricks' SDK."""

import base64

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from airflow_lakeflow.testing.standin import ApiError, StandIn
from tests.support.jobs import condition, job_settings, loop, task
from tests.support.standin import http, sdk_client


@pytest.fixture
def standin():
    with StandIn(speed=0) as running:
        yield running


def test_a_job_is_created_edited_and_deleted(standin):
    client = sdk_client(standin)
    from databricks.sdk.errors import ResourceDoesNotExist
    from databricks.sdk.service.jobs import JobSettings, Task

    def keys():
        return {one.task_key: one.max_retries for one in client.jobs.get(job_id).settings.tasks}

    job_id = client.jobs.create(name="orders", tasks=[Task.from_dict(task(key)) for key in "ab"]).job_id
    assert client.jobs.get(job_id).settings.queue.enabled

    edit = JobSettings.from_dict({"tasks": [task("b", max_retries=3), task("c")]})
    client.jobs.update(job_id, new_settings=edit, fields_to_remove=["tasks/a", "queue"])
    assert keys() == {"b": 3, "c": None}
    assert client.jobs.get(job_id).settings.queue is None

    client.jobs.reset(job_id, JobSettings.from_dict({"tasks": [task("z")]}))
    assert (keys(), client.jobs.get(job_id).settings.name) == ({"z": None}, "Untitled")

    client.jobs.delete(job_id)
    with pytest.raises(ResourceDoesNotExist):
        client.jobs.get(job_id)


def test_a_job_comes_in_pages_of_100_tasks(standin):
    job_id = standin.add_job(job_settings(*(task(f"t{n}") for n in range(250))))

    _, first, _ = http(standin, "GET 2.2/jobs/get", job_id=job_id)
    _, listed, _ = http(standin, "GET 2.2/jobs/list", expand_tasks="true")
    _, older, _ = http(standin, "GET 2.1/jobs/get", job_id=job_id)

    assert len(first["settings"]["tasks"]) == len(listed["jobs"][0]["settings"]["tasks"]) == 100
    assert first["next_page_token"] and listed["jobs"][0]["has_more"]
    assert len(older["settings"]["tasks"]) == 250
    assert len({one.task_key for one in sdk_client(standin).jobs.get(job_id).settings.tasks}) == 250


def test_jobs_are_listed_in_pages_and_found_by_exact_name_in_any_case(standin):
    ids = {standin.add_job(job_settings(task("a"), name=f"Job {n}")) for n in range(45)}
    client = sdk_client(standin)

    assert {job.job_id for job in client.jobs.list()} == ids
    assert len(standin.received("jobs/list")) == 3
    assert [(job.settings.name, job.settings.tasks) for job in client.jobs.list(name="job 4")] == [
        ("Job 4", [])
    ]
    assert http(standin, "GET 2.2/jobs/list", limit=101)[0] == 400


@pytest.mark.parametrize(
    ("tasks", "complaint"),
    [
        ([task("a"), task("a")], "Duplicate task_key"),
        ([task("a", "A")], "does not exist"),
        ([task("a", "b"), task("b", "a")], "cycle"),
        ([task("a"), task("b", "a:true")], "outcome"),
        ([condition("a"), task("b", "a")], "outcome"),
        ([task("a.b")], "letters, digits"),
        ([{"task_key": "a"}], "exactly one task type"),
        ([task("a", run_if="SOMETIMES")], "run_if"),
        ([task("a", max_retries="few")], "integer"),
        ([task("a", parameters={"n": 1})], "strings"),
        ([task("a", new_cluster={})], "only one of"),
        ([task("a", notebook_task={})], "notebook_path"),
        ([task("a", notebook_task={"notebook_path": "/a"}, job_cluster_key="x")], "not defined"),
        ([task("a", spark_python_task={"python_file": "/a.py"})], "environment is required"),
        ([task("a", run_job_task={"job_id": "${resources.jobs.b.id}"})], "integer"),
        ([loop("a", nested=loop("b"))], "nested"),
        ([task(f"t{n}") for n in range(1001)], "1000 tasks"),
    ],
)
def test_what_a_workspace_will_not_save_is_refused(standin, tasks, complaint):
    status, error, _ = http(standin, "POST 2.2/jobs/create", {"tasks": tasks})
    assert (status, complaint in error["message"]) == (400, True), error


_WORDS = ["tasks", "task_key", "depends_on", "notebook_task", "notebook_path", "for_each_task", "task"]
_WORDS += ["inputs", "run_if", "queue", "parameters", "name", "job_id", "run_id", "only", "new_settings", "a"]
_JUNK = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2) | st.sampled_from(_WORDS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(_WORDS), inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=80, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.sampled_from(["create", "update", "reset", "run-now", "runs/submit", "runs/repair"]),
    st.dictionaries(st.sampled_from(_WORDS), _JUNK, max_size=2),
    st.dictionaries(st.sampled_from(_WORDS), _JUNK, max_size=2),
)
def test_any_body_is_taken_or_refused_and_never_breaks_the_server(standin, endpoint, top, inner):
    tasks = [task("a") | inner]
    body = {
        "job_id": standin.add_job(job_settings(task("a"))),
        "tasks": tasks,
        "new_settings": {"tasks": tasks},
    }
    assert http(standin, f"POST 2.2/jobs/{endpoint}", body | top)[0] in (200, 400)
    standin.advance(10)
    assert all(run.state for run in standin.runs())


def test_notebooks_are_imported_listed_and_exported(standin):
    workspace = sdk_client(standin).workspace
    from databricks.sdk.errors import ResourceAlreadyExists, ResourceDoesNotExist
    from databricks.sdk.service.workspace import ImportFormat, Language

    notebook = {"content": base64.b64encode(b"print(1)").decode(), "language": Language.PYTHON}
    with pytest.raises(ResourceDoesNotExist):
        workspace.import_("/Shared/new/a", format=ImportFormat.SOURCE, **notebook)
    workspace.mkdirs("/Shared/new")
    workspace.import_("/Shared/new/a", format=ImportFormat.SOURCE, **notebook)
    with pytest.raises(ResourceAlreadyExists):
        workspace.import_("/Workspace/Shared/new/a", **notebook)

    assert [(one.path, one.language) for one in workspace.list("/Shared/new")] == [
        ("/Shared/new/a", Language.PYTHON)
    ]
    assert workspace.download("/Workspace/Shared/new/a").read() == b"print(1)"
    workspace.delete("/Shared/new", recursive=True)
    with pytest.raises(ResourceDoesNotExist):
        workspace.get_status("/Shared/new/a")


def test_a_volume_is_listed_in_pages(standin):
    for name in ("a.csv", "b.csv", "deep/c.csv"):
        standin.add_file(f"/Volumes/main/raw/in/{name}", "1,2")
    listed = sdk_client(standin).files.list_directory_contents("/Volumes/main/raw/in", page_size=2)
    assert [(one.name, one.file_size) for one in listed] == [("a.csv", 3), ("b.csv", 3), ("deep", None)]


@pytest.mark.parametrize(
    ("kind", "call", "id_field", "name_field"),
    [
        ("alert", "alerts.list", "id", "display_name"),
        ("alert_v2", "alerts_v2.list_alerts", "id", "display_name"),
        ("cluster", "clusters.list", "cluster_id", "cluster_name"),
        ("cluster_policy", "cluster_policies.list", "policy_id", "name"),
        ("dashboard", "lakeview.list", "dashboard_id", "display_name"),
        ("instance_pool", "instance_pools.list", "instance_pool_id", "instance_pool_name"),
        ("metastore", "metastores.list", "metastore_id", "name"),
        ("notification_destination", "notification_destinations.list", "id", "display_name"),
        ("pipeline", "pipelines.list_pipelines", "pipeline_id", "name"),
        ("query", "queries.list", "id", "display_name"),
        ("service_principal", "service_principals.list", "application_id", "display_name"),
        ("warehouse", "warehouses.list", "id", "name"),
    ],
)
def test_the_sdk_finds_each_kind_of_object(standin, kind, call, id_field, name_field):
    added = {standin.add_object(kind, f"name {n}"): f"name {n}" for n in range(30)}
    service, method = call.split(".")
    found = getattr(getattr(sdk_client(standin), service), method)()
    assert {getattr(one, id_field): getattr(one, name_field) for one in found} == added


def test_a_pipeline_filter_has_sql_wildcards(standin):
    for name in ("a_b", "a-b", "a_b2"):
        standin.add_object("pipeline", name)
    found = sdk_client(standin).pipelines.list_pipelines(filter="name LIKE 'a_b'")
    assert [one.name for one in found] == ["a_b", "a-b"]


def test_a_route_can_be_added(standin):
    def table(request):
        if request.text("name") != "main.sales.orders":
            raise ApiError("No such table.", "TABLE_DOES_NOT_EXIST", 404)
        return {"full_name": request.text("name")}

    standin.route("GET 2.1/unity-catalog/tables/{name}", table)

    assert sdk_client(standin).tables.get("main.sales.orders").full_name == "main.sales.orders"
    assert http(standin, "GET 2.1/unity-catalog/tables/other")[1]["error_code"] == "TABLE_DOES_NOT_EXIST"
    assert http(standin, "GET 2.1/unity-catalog/schemas")[1]["error_code"] == "ENDPOINT_NOT_FOUND"
