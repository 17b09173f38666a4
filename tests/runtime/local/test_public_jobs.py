"""Public jobs translate, load, and agree with the engine in real Airflow when a task fails."""

import json

import pytest

from airflow_lakeflow import load_jobs, simulate
from airflow_lakeflow.semantics.states import AIRFLOW_STATE
from tests.support.jobs import dag_file

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "case",
    [
        "aaryanshrivastav__LMIP__workflows",
        "mkgs-databricks-demos__synthea-on-fhir__synthea-on-dbx",
        "ourresearch__openalex-walden__root",
    ],
)
def test_the_largest_job_agrees_when_a_task_fails(embedded_airflow, test_data, tmp_path, case):
    [entry] = [
        each for each in json.loads((test_data / "corpus/MANIFEST.json").read_text()) if each["dir"] == case
    ]
    variables = dict.fromkeys(entry["required_variables"], "x")
    spec = test_data / "corpus" / case / (entry["entry"] if entry["format"] == "bundle" else "")
    jobs = load_jobs(spec, target=entry["target"], variables=variables, lenient=True)
    files = {key: dag_file(job, tmp_path) for key, job in jobs.items()}
    loaded = embedded_airflow.load(tmp_path)
    assert (loaded.import_errors, len(loaded.dags)) == ({}, len(jobs))

    job = max(jobs.values(), key=lambda job: len(job.tasks))
    ran = [last.task_key for last in simulate(job) if last.ran and job.dependents[last.task_key]]
    scenario = {"tasks": {ran[min(len(ran) // 2, 20)]: {"attempts": ["failed"]}}}
    lakeflow = simulate(job, scenario)
    airflow = embedded_airflow.run(files[job.key], conf={"lakeflow_scenario": scenario})
    assert {key: airflow.states[key] for key in job.by_key} == {
        key: AIRFLOW_STATE[state] for key, state in lakeflow.states.items()
    }
    assert "upstream_failed" in airflow.states.values()
    assert airflow.state == AIRFLOW_STATE[lakeflow.state]
