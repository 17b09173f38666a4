"""Expected values follow the Databricks CLI's source: https://github.com/databricks/cli/tree/main/bundle."""

import pytest

from airflow_lakeflow.errors import InputError
from airflow_lakeflow.findings import Level
from airflow_lakeflow.spec.model import DeployValue, Unresolved
from tests.support.specs import bundle, codes, job, notebook, read

SHORT = "${workspace.current_user.short_name}"
SCHEDULE = {"quartz_cron_expression": "0 0 2 * * ?", "timezone_id": "UTC"}


def parameters(tmp_path, values, files=None, **options):
    """The one job, whose task gets `values`, and what they became."""
    task = notebook("a")
    task["notebook_task"]["base_parameters"] = values
    sections = options.pop("sections", {})
    found = read(tmp_path, {**bundle(job(task), **sections), **(files or {})}, **options).one()
    return found, found.tasks[0].body["base_parameters"]


def test_the_order_of_precedence_of_variables(tmp_path, monkeypatch):
    names = ["default", "target", "file", "env", "flag"]
    sections = {
        "variables": {name: {"default": "default"} for name in names},
        "targets": {"dev": {"variables": dict.fromkeys(names[1:], "target")}},
    }
    files = {".databricks/bundle/dev/variable-overrides.json": dict.fromkeys(names[2:], "file")}
    for name in names[3:]:
        monkeypatch.setenv(f"BUNDLE_VAR_{name}", "env")
    written = {name: f"${{var.{name}}}" for name in names}
    _, values = parameters(tmp_path, written, files, sections=sections, variables={"flag": "flag"})
    assert values == {name: name for name in names}


def test_complex_and_nested_references(tmp_path):
    variables = {
        "cluster": {"type": "complex", "default": {"num_workers": 9, "policy_id": "p"}},
        "hosts": {"default": [{"name": "eu-1"}]},
        "region": {"default": "eu"},
        "size_eu": {"default": 2},
    }
    target = {"variables": {"cluster": {"num_workers": "${var.size_${var.region}}"}}}
    task = notebook("a", new_cluster="${var.cluster}", description="${variables.hosts.value[0].name} ${HOME}")
    found = read(tmp_path, bundle(job(task), variables=variables, targets={"dev": target})).one()
    assert found.tasks[0].settings == notebook(
        "a", new_cluster={"num_workers": 2}, description="eu-1 ${HOME}"
    )
    assert type(found.tasks[0].settings["description"]) is str
    assert "${HOME}" not in found.deploy_values


def test_what_only_a_workspace_knows_is_listed(tmp_path):
    sections = {
        "variables": {
            "wh": {"lookup": {"warehouse": "Shared ${bundle.target}"}},
            "id": {"default": "${var.wh}"},
        },
        "resources": {
            "pipelines": {"p": {"name": "silver"}},
            "schemas": {"s": {"name": "sales", "catalog_name": "main"}},
            "volumes": {"v": {"name": "raw", "catalog_name": "main", "schema_name": "sales"}},
        },
        "targets": {"dev": {"mode": "development"}},
    }
    written = {"a": "${var.id}", "b": "id=${resources.pipelines.p.id}", "c": "${resources.volumes.v.id}"}
    found, values = parameters(tmp_path, written, sections=sections)
    assert values == {"a": "${var.wh}", "b": written["b"], "c": f"main.dev_{SHORT}_sales.raw"}
    assert all(isinstance(value, Unresolved) for value in values.values())
    assert found.deploy_values["${var.wh}"] == DeployValue("lookup", "warehouse", "Shared dev")
    assert found.deploy_values["${resources.pipelines.p.id}"] == (
        "resource",
        "pipelines",
        f"[dev {SHORT}] silver",
        "id",
    )
    assert found.findings == ()


@pytest.mark.parametrize("job_id", ["${resources.jobs.child.id}", "${var.child}"])
def test_a_run_job_task_in_a_loop_is_linked(tmp_path, job_id):
    loop = {"inputs": "[1]", "task": {"task_key": "call", "run_job_task": {"job_id": job_id}}}
    jobs = {"etl": job({"task_key": "each", "for_each_task": loop}), "child": job(name="Child")}
    found = read(
        tmp_path, bundle(resources={"jobs": jobs}, variables={"child": {"lookup": {"job": "Child"}}})
    )
    assert found["etl"].tasks[0].nested.child is found["child"]


def test_a_variable_with_no_value_blocks_only_the_jobs_that_use_it(tmp_path):
    jobs = {"etl": job(notebook("a", max_retries="${var.n}", new_cluster="${var.n}")), "other": job()}
    files = bundle(resources={"jobs": jobs}, variables={"n": {}}, workspace={"root_path": "/x/${var.n}"})
    found = read(tmp_path, files)
    assert [(one.code, one.level, one.job) for one in found.findings] == [
        ("missing-variable", Level.BLOCKED, "etl")
    ]
    assert (found.errors, found["etl"].tasks[0].settings) == ([], notebook("a"))


@pytest.mark.parametrize(
    ("value", "code"),
    [("${resources.jobs.etl.id}", "deploy-time-setting"), ("${resources.jobs.x.id}", "unknown-reference")],
)
def test_a_typed_setting_never_holds_a_placeholder(tmp_path, value, code):
    found = read(tmp_path, bundle(job(notebook("a", timeout_seconds=value)))).one()
    assert (codes(found.findings), found.tasks[0].settings) == ([code], notebook("a"))


def test_git_details_come_from_the_repository_without_its_password(tmp_path):
    files = {
        ".git/HEAD": "ref: refs/heads/fix/1\n",
        ".git/packed-refs": "abc123 refs/heads/fix/1\n",
        ".git/config": '[remote "origin"]\n\turl = https://ann:secret@example.com/r.git\n',
    }
    written = {name: f"${{bundle.git.{name}}}" for name in ("branch", "commit", "origin_url")}
    _, values = parameters(tmp_path, written, files)
    assert values == {"branch": "fix/1", "commit": "abc123", "origin_url": "https://example.com/r.git"}


def test_a_variable_that_no_bundle_has_is_refused(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'catalog'"):
        read(tmp_path, bundle(variables={"catalog": {"default": "a"}}), variables={"catalgo": "b"})


def test_a_missing_variable_never_leaves_half_a_setting(tmp_path):
    written = job(schedule={**SCHEDULE, "timezone_id": "${var.n}"})
    found = read(tmp_path, bundle(written, variables={"n": {}})).one()
    assert ("schedule" in found.settings, codes(found.findings)) == (False, ["missing-variable"])
    jobs = read(tmp_path, bundle(job({"task_key": "a", "notebook_task": "${var.n}"}), variables={"n": {}}))
    assert codes(jobs.unreadable["etl"]) == ["bad-task-type", "missing-variable"]


def test_a_doubled_dollar_is_a_literal(tmp_path):
    written = {"a": "$${var.x} ${var.x}", "b": "$${var.none} ${var.wh}"}
    variables = {"x": {"default": "1"}, "wh": {"lookup": {"warehouse": "w"}}}
    found, values = parameters(tmp_path, written, sections={"variables": variables})
    assert (values, found.findings) == ({"a": "${var.x} 1", "b": "${var.none} ${var.wh}"}, ())
    assert [type(value) for value in values.values()] == [str, Unresolved]


def overridden_tasks(tmp_path, variable, override):
    target = {"resources": {"jobs": {"etl": {"tasks": override}}}}
    files = bundle({"tasks": "${var.tasks}"}, variables={"tasks": variable}, targets={"dev": target})
    return read(tmp_path, files)


def test_a_target_overrides_tasks_that_come_from_a_variable(tmp_path):
    """The case of https://github.com/databricks/cli/issues/2436."""
    shared = {"type": "complex", "default": [notebook("a", max_retries=1), notebook("b", "a")]}
    found = overridden_tasks(tmp_path, shared, [{"task_key": "a", "max_retries": 2}]).one()
    assert [task.settings for task in found.tasks] == [notebook("a", max_retries=2), notebook("b", "a")]


@pytest.mark.parametrize(
    ("variable", "code"), [({"default": "text"}, "merge-clash"), ({}, "missing-variable")]
)
def test_an_override_of_a_variable_that_is_no_list_is_reported(tmp_path, variable, code):
    assert code in codes(overridden_tasks(tmp_path, variable, [notebook("a")]).findings)


def test_a_bundle_loses_a_notification_of_the_wrong_type_as_with_the_cli(tmp_path):
    settings = job(email_notifications={"on_failure": "${var.to}", "on_start": ["a@example.com"]})
    found = read(tmp_path, bundle(settings, variables={"to": {"default": "b@example.com"}})).one()
    assert found.settings["email_notifications"] == {"on_start": ["a@example.com"]}
    assert codes(found.findings) == ["ignored-field"]
    assert codes(read(tmp_path / "api", {"job.json": settings}).errors) == ["bad-value"]
