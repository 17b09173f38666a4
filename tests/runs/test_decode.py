"""How a run ended, which operators, `view`, `replay` and the history must read alike."""

import pytest

from airflow_lakeflow.errors import InputError
from airflow_lakeflow.migration.history.sources import Histories
from airflow_lakeflow.runs.decode import result_of, run_from_api
from airflow_lakeflow.spec.loading import load_jobs
from tests.support.cli import cli
from tests.support.jobs import job_settings, task
from tests.support.records import record, write


def status(code):
    return {"status": {"state": "TERMINATED", "termination_details": {"code": code}}}


def state(life_cycle, result):
    return {"state": {"life_cycle_state": life_cycle, "result_state": result}}


def ended(ending):
    """A run of one task, where both have this ending."""
    run = record("SUCCESS", "a SUCCESS")
    for entry in (run, *run["tasks"]):
        del entry["state"]
        entry |= ending
    return run


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        (status("SUCCESS"), "SUCCESS"),
        (status("CLOUD_FAILURE"), "FAILED"),
        (status(None), "FAILED"),
        (state("TERMINATED", "SUCCESS"), "SUCCESS"),
        (state("INTERNAL_ERROR", "SUCCESS"), "FAILED"),
        (state("TERMINATED", "A_NEW_RESULT"), "FAILED"),
        (state("TERMINATED", "FAILED") | status("SUCCESS"), "FAILED"),
    ],
)
def test_every_reader_agrees_on_how_a_run_ended(tmp_path, ending, expected):
    run = ended(ending)
    write(tmp_path / "export.json", {"format": 1, "complete": True})
    write(tmp_path / "jobs/7.json", {"job_id": 7, "settings": job_settings(task("a"))})
    file = write(tmp_path / "runs/7/1.json", run)
    job = load_jobs(tmp_path).one()

    assert result_of(run).state == expected
    assert run_from_api(run).states == {"a": expected}
    assert f'"a<br>{expected}"' in cli("view", file, "--mermaid").out
    assert cli("replay", file).status == 0
    history = Histories([job]).of(job)
    assert (history.runs, history.failed) == (1, int(expected == "FAILED"))


@pytest.mark.parametrize("ending", [{"status": {"state": "RUNNING"}}, state("TERMINATING", "SUCCESS")])
def test_a_run_that_is_going_has_no_result(ending):
    assert (result_of(ending), run_from_api(ended(ending)).state) == (None, None)


def test_a_document_with_neither_state_nor_status_is_no_run():
    with pytest.raises(InputError, match="'state' is missing"):
        run_from_api(ended({}))
