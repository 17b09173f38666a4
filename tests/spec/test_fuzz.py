"""Every input gives jobs that keep the model's promises, or a clear error."""

import copy
import json
import os
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from airflow_lakeflow.errors import InputError
from airflow_lakeflow.semantics.retries import retry_policy
from airflow_lakeflow.spec.documents.located import where
from airflow_lakeflow.spec.documents.reading import parse
from airflow_lakeflow.spec.formats.bundle.interpolation import Resolver
from airflow_lakeflow.spec.loading import job_from_settings
from tests.support.specs import bundle, job, notebook, read

fuzz = settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("LAKEFLOW_FUZZ_EXAMPLES", 100)),
    suppress_health_check=list(HealthCheck),
)


def pieces(*parts):
    return st.lists(st.sampled_from(parts), max_size=12).map("".join)


PLACEHOLDERS = pieces(
    "${", "}", "var", ".a", ".b", "${var.a}", "${var.b}", "[0]", "$", "_", "-", "é", "bundle.name"
)
WORDS = [
    "",
    "a",
    "../x.py",
    "\0",
    "${var.a}",
    "${var.none}",
    "${var.c}",
    "${resources.jobs.etl.id}",
    "{{input}}",
]
VALUES = st.recursive(
    st.sampled_from([None, True, 0, -1, 1.5, 10**30, *WORDS]) | PLACEHOLDERS,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["task_key", "default", "x_task", "name", "jobs", "lookup"]), inner, max_size=2
        )
    ),
    max_leaves=3,
)
RICH = job(
    {"task_key": "gate", "condition_task": {"op": "LESS_THAN", "left": "{{job.parameters.n}}", "right": 2}},
    notebook("a", depends_on=[{"task_key": "gate", "outcome": "true"}], max_retries=1, job_cluster_key="c"),
    {
        "task_key": "each",
        "for_each_task": {"inputs": "[1]", "task": {"task_key": "r", "run_job_task": {"job_id": 1}}},
    },
    {"task_key": "s", "sql_task": {"file": {"path": "q.sql"}}, "libraries": [{"whl": "a.whl"}]},
    parameters=[{"name": "n", "default": "${var.a} ${resources.volumes.v.id}"}],
    job_clusters=[{"job_cluster_key": "c", "new_cluster": {"instance_pool_id": "p", "aws_attributes": {}}}],
    environments=[{"environment_key": "e", "spec": {"dependencies": ["./a.whl"]}}],
    schedule={"quartz_cron_expression": "0 0 2 * * ?", "timezone_id": "UTC"},
    access_control_list=[{"user_name": "ann", "permission_level": "CAN_VIEW"}],
)
SEEDS = [
    {"jobs": [{"job_id": 2, "settings": RICH}]},
    {"environments": {"default": {"workflows": [RICH]}}},
    {
        "terraform_version": "1",
        "resources": [{"type": "databricks_job", "instances": [{"attributes": RICH}]}],
    },
    {"resources": {"jobs": {"etl": RICH}}},
    {
        **bundle(RICH)["databricks.yml"],
        "bundle": {"name": "b", "target": "t"},
        "workspace": {"file_path": "/f"},
    },
    bundle(
        include=["*.yaml"],
        variables={"a": {"default": "1"}, "b": {"lookup": {"job": "x"}}, "c": {"default": {"k": [1]}}},
        presets={"name_prefix": "p", "tags": {"a": "b"}},
        sync={"paths": ["."]},
        run_as={"user_name": "ann"},
        permissions=[{"level": "CAN_RUN"}],
        workspace={"root_path": "~/x"},
        resources={"volumes": {"v": {"name": "v", "schema_name": "s"}}, "schemas": {"s": {"name": "s"}}},
        targets={"dev": {"mode": "development", "variables": {"a": 2}, "resources": {"jobs": {"etl": RICH}}}},
    )["databricks.yml"],
]


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


def damaged(seed, changes):
    document = copy.deepcopy(seed)
    for position, value in changes:
        found = list(places(document))
        holder, key = found[position % len(found)]
        holder[key] = copy.deepcopy(value)
    return document


CHANGES = st.lists(st.tuples(st.sampled_from(range(499)), VALUES), min_size=1, max_size=2)


def assert_sound(found):
    json.dumps(found.settings, allow_nan=False)
    assert len(found.ordered) == len(found.tasks)
    for task in found.all_tasks():
        assert [name for name in task.settings if name.endswith("_task")] == [task.type]
        assert isinstance(task.body, dict)
        assert retry_policy(task.settings).retries >= 0


@pytest.mark.parametrize("seed", SEEDS)
@fuzz
@given(changes=CHANGES)
def test_any_value_in_any_place(tmp_path, seed, changes):
    jobs = read(tmp_path, {"spec.json": damaged(seed, changes)})
    assert jobs or jobs.errors
    assert all(error.location.file for error in jobs.errors)
    for found in jobs.values():
        assert_sound(found)


@fuzz
@given(changes=CHANGES)
def test_any_settings_in_memory(changes):
    try:
        found = job_from_settings(damaged(RICH, changes))
    except InputError as error:
        assert error.findings
    else:
        assert_sound(found)
        assert job_from_settings(found.settings).settings == found.settings


@pytest.mark.parametrize("name", ["a.json", "a.yml"])
@fuzz
@given(text=pieces(*'{}[]:,"\\\n -#!?|', "a", "1e", "&a ", "*a", "<<: ", "---\n", "!!int ", "\\u", "\0"))
def test_any_text(name, text):
    try:
        assert isinstance(parse(text, Path(name), []), list)
    except InputError as error:
        assert error.findings[0].location.file == name


DATA = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**40), 2**40) | pieces(*'{}[]:"\\\n', "é", "ab"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(pieces(*'{}:"\\k'), inner, max_size=3),
    max_leaves=8,
)


@fuzz
@given(value=DATA)
def test_the_readers_agree_with_the_libraries(value):
    document = {"value": value, "last": {}}
    for name, text in (
        ("a.json", json.dumps(document, indent=1)),
        ("a.yml", yaml.dump(document, sort_keys=False)),
    ):
        (parsed,) = parse(text, Path(name), [])
        assert parsed == document
        assert where(parsed, "last").line == text.count("\n", 0, text.rindex("last")) + 1


@fuzz
@given(a=PLACEHOLDERS, b=PLACEHOLDERS, text=PLACEHOLDERS)
def test_any_placeholders(a, b, text):
    resolver = Resolver({("var", "a"): a, ("var", "b"): b}.get, 0)
    result = resolver.expand(text)
    for name in ("${var.a}", "${var.b}"):
        assert name not in result.replace(f"${name}", "") or resolver.open[name].code == "variable-cycle"
    if "var" not in text:
        assert result == text
