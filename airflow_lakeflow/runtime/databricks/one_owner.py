"""The check that a run which Airflow starts by itself is not one that Lakeflow starts too."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache

from airflow_lakeflow.errors import LakeflowError
from airflow_lakeflow.runs.decode import result_of
from airflow_lakeflow.runs.result import Result
from airflow_lakeflow.runtime.context import RunContext
from airflow_lakeflow.runtime.databricks.lookups import Workspace
from airflow_lakeflow.runtime.readiness import come_back
from airflow_lakeflow.semantics.schedules.fire_times import next_tick
from airflow_lakeflow.semantics.schedules.triggers import CLOCKS, JobTrigger, clocks_of, read_triggers
from airflow_lakeflow.semantics.states import SUCCEEDED, State
from airflow_lakeflow.workspace.api_error import ApiError
from airflow_lakeflow.workspace.client import Json

_LATEST_START = timedelta(hours=1)
"""Lakeflow may start a scheduled run some minutes after its tick."""


def check_one_owner(run: RunContext, workspace: Workspace) -> None:
    """Call this before launching work. A run that a person started, or a backfill, always passes.

    Raises `LakeflowError` if a trigger that Airflow took over is live in Lakeflow too.
    """
    if run.occasion.automatic and (run.job.calendar.get("triggers") or _is_guest(run)):
        for saved in _saved_jobs(run, workspace):
            _refuse_live_triggers(run, saved)


def run_by_lakeflow(run: RunContext, workspace: Workspace) -> Json | None:
    """The run that Lakeflow's own schedule started for this DAG run's tick, as it may have at cut-over."""
    own, tick = run.occasion.tick or (None, None)
    if _is_guest(run) and run.occasion.run_type == "scheduled":
        tick = run.dag_run.data_interval_end
    if not tick:
        return None
    for saved in _saved_jobs(run, workspace):
        clocks = [trigger for trigger in read_triggers(saved["settings"]) if trigger.kind in CLOCKS]
        # A clock that is still live starts runs that look the same.
        if not (own or clocks) or not all(trigger.paused for trigger in clocks):
            continue
        start = datetime.fromtimestamp(tick.timestamp(), UTC)
        following = next_tick(clocks_of([own] if own else clocks), start)
        until = min(filter(None, (following, start + _LATEST_START)))
        window = {
            "start_time_from": int(start.timestamp() * 1000),
            "start_time_to": int(until.timestamp() * 1000) - 1,
        }
        for other in workspace.client.items(
            "2.2/jobs/runs/list", "runs", {"job_id": saved["job_id"], **window}
        ):
            if other.get("trigger") == "PERIODIC":
                return other
    return None


def ending_of(run: RunContext, theirs: Json, *, wait: bool) -> Result:
    """How a DAG run ends whose tick Lakeflow has run. See `Backend.declined`."""
    name = f"run {theirs['run_id']}"
    text = f"Lakeflow's own schedule started {name} for this tick: {theirs.get('run_page_url', '')}"
    if not wait:
        return Result(State.EXCLUDED, text)
    if not (result := result_of(theirs)):
        run.log.info("%s", text)
        come_back(run, [name])
    text += f" It ended {result.state}."
    if result.state in SUCCEEDED:
        return Result(State.SUCCESS, text)
    if result.state is State.MAXIMUM_CONCURRENT_RUNS_REACHED:
        return Result(State.EXCLUDED, text)
    advice = f"Repair {name} in the workspace and then clear this DAG run, or trigger the DAG to run anew."
    return Result(result.state, f"{text} {result.message} {advice}")


def _is_guest(run: RunContext) -> bool:
    """Whether the job sits in a user's DAG, which then stands for the job's whole calendar."""
    return bool(run.job.param_prefix) and not run.job.both_calendars


@lru_cache(maxsize=1)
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
    guest = _is_guest(run)
    kept = run.backend.fill(run.job.calendar.get("kept", []))
    for trigger in read_triggers(saved["settings"]):
        if trigger.paused or not (guest or _family(trigger) in taken) or str(trigger) in kept:
            continue
        how = "in Lakeflow"
        if saved["settings"].get("deployment", {}).get("kind") == "BUNDLE":
            how = "in the job's bundle and deploy it, as a deploy undoes any other change"
        message = (
            f"Both calendars are live: the {trigger} of job {saved['job_id']} is not paused in Lakeflow, so "
            f"the job would run twice. This task launched nothing. Set {trigger.path}.pause_status to PAUSED "
            f"{how}; `airflow-lakeflow cutover` prints the steps. Or pause this DAG."
        ) + " If both sides are meant to start the job, pass both_calendars=True." * guest
        raise LakeflowError.of("two-calendars", message)


def _family(trigger: JobTrigger) -> str:
    return "clock" if trigger.kind in CLOCKS else trigger.kind
