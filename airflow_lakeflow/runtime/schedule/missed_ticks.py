"""The DAG runs that Airflow makes for a tick that Lakeflow would not run.

The timetable offers no such tick once it has seen the reason. But it is asked only now and then.
"""

import json

from airflow_lakeflow.internals import runs_going_at, was_paused_between
from airflow_lakeflow.runs.result import Result
from airflow_lakeflow.runtime.context import RunContext
from airflow_lakeflow.semantics.states import State
from airflow_lakeflow.version_compat import run_moment, variables

_KEPT = 100


def missed_tick(run: RunContext) -> Result | None:
    """EXCLUDED, if the run's tick is not to run. A Variable keeps why, as a clear wipes the evidence."""
    occasion, ti = run.occasion, run.ti
    if occasion.run_type != "scheduled" or occasion.waited or not run.job.calendar.get("triggers"):
        return None
    key = f"lakeflow.missed_ticks.{ti.dag_id}"
    missed: dict[str, str] = json.loads(variables().get(key, None) or "{}")
    if ti.run_id not in missed and not run.repair_count and (reason := _reason(run, missed)):
        missed[ti.run_id] = reason
        try:
            variables().set(key, json.dumps(dict(list(missed.items())[-_KEPT:])))
        except Exception:
            # On Airflow 2, of two tasks that write at once, one fails.
            if ti.run_id not in json.loads(variables().get(key, None) or "{}"):
                raise
    return Result(State.EXCLUDED, missed[ti.run_id]) if ti.run_id in missed else None


def _reason(run: RunContext, missed: dict[str, str]) -> str | None:
    tick, start = run_moment(run.context), run.dag_run.start_date
    # A person who gave the DAG catch-up, or data intervals, means its runs to be late.
    if not start or run.context["dag"].catchup or run.dag_run.data_interval_end != tick:
        return None
    if was_paused_between(run.ti.dag_id, tick, start):
        return f"The tick of {tick.isoformat()} does not run, as the DAG was paused before its turn came."
    if not run.job.calendar.get("skip_when_full"):
        return None
    limit = run.context["dag"].max_active_runs
    going = runs_going_at(run.ti, tick, limit, missed)
    # One of them made room for this run. Marking an old run moves its end to now, which must not count.
    if len(going) < limit or min(going.values()) > start:
        return None
    return (
        f"The tick of {tick.isoformat()} does not run, as in Lakeflow: the job has no queue, and its "
        f"max_concurrent_runs of {limit} was taken up by {', '.join(sorted(going))}."
    )
