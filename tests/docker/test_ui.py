"""The stand-in of `make ui` does with each `run_date` what docs/docker.md says."""

import pytest

from scripts.ui import workspace


@pytest.mark.parametrize(
    ("day", "last_task", "first", "repaired"),
    [
        ("2024-03-01", "dq_report", "SUCCESS", "SUCCESS"),
        ("2024-03-02", "low_data_warning", "SUCCESS", "SUCCESS"),
        ("2024-03-03", "dq_alert", "FAILED", "SUCCESS"),
        ("2024-03-04", "dq_alert", "FAILED", "FAILED"),
    ],
)
def test_the_run_date_decides_each_run_and_its_repair(day, last_task, first, repaired):
    with workspace(speed=0) as standin:
        [job] = standin.call("GET 2.2/jobs/list")["jobs"]
        parameters = {"run_date": day}
        for _ in range(2):
            run_id = standin.start_run(job["job_id"], parameters)
            standin.advance(600)
            run = standin.runs()[-1]
            assert (run.state, standin.executions()[-1].task_key) == (first, last_task)

            again = [key for key in run.states if key != "run_sdp_pipeline"]
            standin.call(
                "POST 2.2/jobs/runs/repair", run_id=run_id, rerun_tasks=again, job_parameters=parameters
            )
            standin.advance(600)
            assert standin.runs()[-1].state == repaired
