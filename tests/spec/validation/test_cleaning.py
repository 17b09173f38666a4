import dataclasses
import json
import re

import pytest
import yaml

from airflow_lakeflow.spec.loading import job_from_settings
from airflow_lakeflow.spec.validation import schema
from airflow_lakeflow.spec.validation.spelling import intended
from tests.support.specs import codes, job, notebook, read

GATE = {"task_key": "gate", "condition_task": {"op": "EQUAL_TO", "left": "1", "right": ""}}
CLEAN = job(
    GATE,
    notebook("größe", depends_on=[{"task_key": "gate", "outcome": "true"}], run_if="ALL_DONE", max_retries=3),
    name="Überblick 日報",
)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("name", ["job.json", "job.yml"])
def test_encodings_and_line_ends(tmp_path, name, encoding, newline):
    text = json.dumps(CLEAN, indent=1, ensure_ascii=False)
    text = text if name.endswith("json") else yaml.dump(CLEAN, allow_unicode=True, sort_keys=False)
    found = read(tmp_path, {name: text.replace("\n", newline).encode(encoding)}).one()
    assert found.settings == CLEAN
    line = text.count("\n", 0, text.index("größe")) + 1
    assert found.tasks[1].location.line == (line - 1 if name.endswith("json") else line)


def test_loose_spellings_give_the_clean_job():
    gate = {"task_key": "gate", "condition_task": {"op": "equal_to", "left": 1}, "notebook_task": {}}
    task = notebook("größe", run_if=" all_done", max_retries="3.0", existing_cluster_id="", libraries=[])
    task.update(depends_on=[{"task_key": "gate", "outcome": True}, None], sql_task=None, novelty=None)
    written = job(
        gate, task, name=CLEAN["name"], schedule={"timezone_id": ""}, email_notifications={"on_start": []}
    )
    assert job_from_settings(written).settings == CLEAN


def test_what_is_empty_on_purpose_is_kept():
    task = {"task_key": "a", "spark_python_task": {"python_file": "/a.py", "parameters": ["--tag", ""]}}
    written = job(task, continuous={}, tags={"team": ""}, parameters=[{"name": "day", "default": ""}])
    assert job_from_settings(written).settings == written


def test_inputs_written_as_a_list_become_text():
    loop = {"task_key": "each", "for_each_task": {"inputs": [1, "é"], "task": notebook("a")}}
    assert job_from_settings(job(loop)).tasks[0].body["inputs"] == '[1, "é"]'


def test_what_is_unknown_passes_through():
    written = job(
        {"task_key": "a", "quantum_task": {"qubits": 3, "gates": [None, {}]}, "colour": 1.5}, owner="x"
    )
    found = job_from_settings(written)
    assert (found.settings, found.tasks[0].type) == (written, "quantum_task")
    assert codes(found.findings) == ["unknown-task-type"]


def test_a_field_that_has_no_effect_gets_a_note():
    task = {"task_key": "a", "notebook_task": {"notebook_path": "/a", "base_parameter": {"x": "1"}}}
    notes = job_from_settings(job(task, max_retries=2)).findings
    assert codes(notes) == ["ignored-field", "ignored-field"]
    assert "'base_parameters'" in notes[0].message


# As go-yaml resolves each, and as the CLI's libs/dyn/yamlloader and libs/dyn/convert then spell it.
@pytest.mark.parametrize(
    ("written", "text", "noted"),
    [
        ("2027-02-25", "2027-02-25", False),
        ("no", "no", False),
        ("12:30", "12:30", False),
        ("True", "true", False),
        ("7", "7", False),
        ("1.5", "1.5", False),
        ("1.2.3", "1.2.3", False),
        ("'1.10'", "1.10", False),
        ("!!str 1.10", "1.10", False),
        ("1.10", "1.1", True),
        ("1.0", "1", True),
        ("010", "10", True),
        ("0x1F", "31", True),
        ("1_000", "1000", True),
        ("1e-7", "0.0000001", True),
    ],
)
def test_a_scalar_means_what_it_does_to_the_cli(tmp_path, written, text, noted):
    source = f"""
        bundle: {{name: b}}
        variables:
          v:
            default: {written}
        resources:
          jobs:
            j:
              tasks: [{json.dumps(notebook("a"))}]
              tags:
                direct: {written}
                inside: v${{var.v}}
        """
    jobs = read(tmp_path, {"databricks.yml": source})
    assert jobs.one().settings["tags"] == {"direct": text, "inside": f"v{text}"}
    notes = sorted((note.code, note.location.line) for note in jobs.findings)
    assert notes == ([("number-as-text", 10), ("number-as-text", 11)] if noted else [])


def test_anchors_merge_keys_and_repeated_keys(tmp_path):
    source = """
        x-base: &base {max_retries: 1, timeout_seconds: 5, notebook_task: {notebook_path: /etl/a}}
        x-slow: &slow {timeout_seconds: 50}
        resources:
          jobs:
            j:
              tasks:
                - max_retries: 2
                  <<: [*base, *slow]
                  task_key: first
                  task_key: a
                - {<<: *base, task_key: b}
        """
    jobs = read(tmp_path, {"j.yml": source})
    first, second = jobs.one().tasks
    assert first.settings == notebook("a", max_retries=2, timeout_seconds=50)
    assert first.body == second.body
    assert first.body is not second.body
    assert [(note.code, note.location.line) for note in jobs.findings] == [("repeated-key", 10)]


def test_lines_in_json_are_not_misled_by_strings(tmp_path):
    text = r"""
        {"name": "a \" { : \\", "description": "}]",
         "tags": {"x": "1",
                  "x": "2"},
         "tasks": [
          {"task_key": "a", "notebook_task": {"notebook_path": "{"},
           "run_if": "NEVER"}]}
        """
    found = [(one.code, one.location.line) for one in read(tmp_path, {"j.json": text}).findings]
    assert found == [("bad-value", 6), ("repeated-key", 3)]


def test_the_schema_agrees_with_the_databricks_sdk():
    jobs = pytest.importorskip("databricks.sdk.service.jobs")
    numeric = {"int": schema.Integer, "float": schema.Scalar, "bool": schema.Scalar}
    checked = set()

    def compare(model, shape):
        checked.add(model)
        for field in dataclasses.fields(model):
            kind, written = shape.fields.get(field.name), re.sub(r"^Optional\[(.*)\]$", r"\1", field.type)
            if kind is None:
                # A field of the API must never be taken for a slip or a misplaced one.
                assert _is_left_alone(field.name, shape), (model, field.name)
                continue
            assert isinstance(kind, schema.ListOf) == written.startswith("List["), (model, field.name)
            assert isinstance(kind, numeric.get(written, object)), (model, field.name)
            name = re.findall(r"\w+", written)[-1]
            inner = getattr(jobs, name, None) if "compute." not in written else None
            inner = inner or getattr(jobs.compute, name, None)
            kind = kind.item if isinstance(kind, schema.ListOf) else kind
            if isinstance(kind, schema.Choice) and kind.words:
                assert set(kind.words) == {member.value for member in inner}
            if dataclasses.is_dataclass(inner) and inner not in checked:
                compare(inner, kind)

    compare(jobs.JobSettings, schema.JOB)
    assert {jobs.Task, jobs.SqlTaskFile, jobs.compute.AutoScale} <= checked


def _is_left_alone(name, shape):
    return not shape.fields or not (intended(name, shape.fields) or name in schema.TASK.fields)
