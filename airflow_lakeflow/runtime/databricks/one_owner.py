"""The check that a run which Airflow starts by itself is not one that Lakeflow starts too."""

from datetime import datetime, timedelta

from airflow_lakeflow.errors import LakeflowError
from airflow_lakeflow.runs.result import Result
from airflow_lakeflow.runtime.context import RunContext
from airflow_lakeflow.runtime.databricks.lookups import Workspace
from airflow_lakeflow.semantics.schedules.triggers import CLOCKS, JobTrigger, read_triggers
from airflow_lakeflow.semantics.states import State
from airflow_lakeflow.workspace.api_error import ApiError
from airflow_lakeflow.workspace.client import Client, Json

_LATEST_START = timedelta(hours=1)
"""Lakeflow may start a scheduled run some minutes after its tick."""


def check_one_owner(run: RunContext, workspace: Workspace) -> None:
    """Call this before launching work. A run that a person started, or a backfill, always passes.

    Raises `LakeflowError` if a trigger that Airflow took over is live in Lakeflow too.
    """
    if run.occasion.automatic and run.job.calendar.get("triggers"):
        for saved in _saved_jobs(run, workspace):
            _refuse_live_triggers(run, saved)


def run_by_lakeflow(run: RunContext, workspace: Workspace) -> Result | None:
    """Why this DAG run has nothing to do, if Lakeflow has already run its very tick."""
    if tick := run.occasion.tick:
        for saved in _saved_jobs(run, workspace):
            if found := _run_of_tick(workspace.client, saved, *tick):
                return found
    return None


def _saved_jobs(run: RunContext, workspace: Workspace) -> list[Json]:
    """The saved job, or failing that every job of its name. After a full migration there may be none."""
    try:
        if run.job.job_id:
            return [workspace.client.get_job(run.job.job_id)]
    except ApiError as error:
        if not error.missing:
            raise
    name = run.backend.fill(run.job.name)
    found = [workspace.client.get_job(int(job_id)) for job_id in workspace.ids("job", name)]
    if not found:
        run.log.info("The connection sees no saved job named %r, so no second calendar.", name)
    return found


def _refuse_live_triggers(run: RunContext, saved: Json) -> None:
    """Raise if the saved job has an unpaused trigger of a kind that Airflow took over."""
    taken = {_family(trigger) for trigger in read_triggers(run.job.calendar)}
    kept = run.backend.fill(run.job.calendar.get("kept", []))
    for trigger in read_triggers(saved["settings"]):
        if trigger.paused or _family(trigger) not in taken or str(trigger) in kept:
            continue
        how = "in Lakeflow"
        if saved["settings"].get("deployment", {}).get("kind") == "BUNDLE":
            how = "in the job's bundle and deploy it, as a deploy undoes any other change"
        message = (
            f"Both calendars are live: the {trigger} of job {saved['job_id']} is not paused in Lakeflow, so "
            f"the job would run twice. This task launched nothing. Set {trigger.path}.pause_status to PAUSED "
            f"{how}; `airflow-lakeflow cutover` prints the steps. Or pause this DAG."
        )
        raise LakeflowError.of("two-calendars", message)


def _family(trigger: JobTrigger) -> str:
    return "clock" if trigger.kind in CLOCKS else trigger.kind


def _run_of_tick(client: Client, saved: Json, trigger: JobTrigger, tick: datetime) -> Result | None:
    """Airflow runs the latest missed tick when a DAG is unpaused, which at cut-over Lakeflow has run."""
    if any(other.kind in CLOCKS and not other.paused for other in read_triggers(saved["settings"])):
        return None  # A clock that stayed with Lakeflow starts runs that look the same.
    until = min(filter(None, (trigger.clock.next_after(tick), tick + _LATEST_START)))
    window = {
        "start_time_from": int(tick.timestamp() * 1000),
        "start_time_to": int(until.timestamp() * 1000) - 1,
    }
    for other in client.items("2.2/jobs/runs/list", "runs", {"job_id": saved["job_id"], **window}):
        if other.get("trigger") == "PERIODIC":
            message = f"Lakeflow has already run the tick of {tick.isoformat()}, as run {other['run_id']}."
            return Result(State.EXCLUDED, message)
    return None
