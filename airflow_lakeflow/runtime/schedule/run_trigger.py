"""What started a DAG run, in Lakeflow's terms, and the check that only one calendar is live."""

from __future__ import annotations

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from airflow_lakeflow.contract import WAIT
from airflow_lakeflow.semantics.references.scope import Trigger
from airflow_lakeflow.semantics.schedules.triggers import CLOCKS, JobTrigger, read_triggers
from airflow_lakeflow.semantics.schedules.watching import Firing
from airflow_lakeflow.version_compat import run_moment, triggering_events

if TYPE_CHECKING:
    from airflow_lakeflow.runtime.context import RunContext
    from airflow_lakeflow.workspace.client import Client

_BY_ASSET = ("asset_triggered", "dataset_triggered")


def run_type(run: RunContext) -> str:
    """Airflow's word for how the DAG run came about."""
    return str(getattr(run.dag_run.run_type, "value", run.dag_run.run_type))


def is_automatic(run: RunContext) -> bool:
    """Whether a schedule or an asset started the run, and not a person or a backfill."""
    return run_type(run) in ("scheduled", *_BY_ASSET)


def firing_of(run: RunContext) -> Firing | None:
    """What ended the run's wait, if it had one."""
    if WAIT not in run.context["dag"].task_dict or not run.job.calendar:
        return None
    pushed = run.ti.xcom_pull(task_ids=WAIT)
    return Firing(*json.loads(pushed)) if pushed else None


def job_start(run: RunContext) -> datetime | None:
    """When the run's wait ended; None for a run that did not wait."""
    firing = firing_of(run) if is_automatic(run) else None
    return datetime.fromtimestamp(firing.start, UTC) if firing else None


def run_trigger(run: RunContext) -> tuple[Trigger, Mapping[str, str]]:
    """What `{{job.trigger.*}}` and `{{backfill.*}}` stand for, and the parameters that the trigger sets."""
    time = run_moment(run.context)
    if not is_automatic(run):
        # A manual run for a logical date is how one backfills a DAG that has no schedule.
        return Trigger(time, backfill=time if run.context.get("logical_date") else None), {}
    triggers = read_triggers(run.job.calendar)
    if run_type(run) in _BY_ASSET:
        return _after_completions(run, triggers, time)
    trigger, time, details = _scheduled(run, triggers)
    if trigger is None:
        return Trigger(time, "periodic", details), {}
    if trigger.kind == "schedule":
        # Lakeflow rounds a cron schedule's trigger time down to the minute:
        # https://docs.databricks.com/aws/en/jobs/dynamic-value-references
        time = time.replace(second=0, microsecond=0)
    return Trigger(time, trigger.type, details), trigger.overrides


def _scheduled(
    run: RunContext, triggers: list[JobTrigger]
) -> tuple[JobTrigger | None, datetime, Mapping[str, Any]]:
    """Which trigger started a scheduled run, when, and with what details. None if it has since gone."""
    if firing := firing_of(run):
        trigger = triggers[firing.position] if firing.position < len(triggers) else None
        return trigger, datetime.fromtimestamp(firing.time, UTC), firing.details
    tick = run_moment(run.context)
    clocks = [trigger for trigger in triggers if trigger.kind in CLOCKS]
    ticking = (trigger for trigger in clocks if len(clocks) == 1 or trigger.clock.last_until(tick) == tick)
    return next(ticking, None), tick, {}


def _after_completions(
    run: RunContext, triggers: list[JobTrigger], time: datetime
) -> tuple[Trigger, Mapping[str, str]]:
    events = sorted(triggering_events(run.context), key=lambda event: event.timestamp)
    latest = {event.extra.get("asset"): event.extra.get("completion") for event in events if event.extra}
    for trigger in triggers:
        assets = trigger.settings.get("assets", ())
        if assets and all(latest.get(uri) for uri in assets):
            details = {"job_completion": {"completed_jobs": [latest[uri] for uri in assets]}}
            return Trigger(time, trigger.type, details), trigger.overrides
    return Trigger(time, "job_completion"), {}


def scheduled_tick(run: RunContext) -> tuple[JobTrigger, datetime] | None:
    """The schedule and the tick that started the run, if one did."""
    if run_type(run) != "scheduled":
        return None
    trigger, time, _ = _scheduled(run, read_triggers(run.job.calendar))
    return (trigger, time) if trigger and trigger.kind == "schedule" else None


def check_one_owner(run: RunContext, client: Client) -> None:
    """Call this before launching work. A run that a person started, or a backfill, always passes.

    Raises `LakeflowError` if a trigger that Airflow took over is live in Lakeflow too, and skips the task if
    Lakeflow has already run this very tick.
    """
    if not is_automatic(run) or not run.job.calendar.get("triggers"):
        return
    from airflow_lakeflow.runtime.databricks import one_owner

    scheduled = scheduled_tick(run)
    for saved in one_owner.saved_jobs(run, client):
        one_owner.refuse_live_triggers(run, saved)
        if scheduled:
            one_owner.skip_if_lakeflow_ran(client, saved, *scheduled)
