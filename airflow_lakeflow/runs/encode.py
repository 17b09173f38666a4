"""A `Run` in the shape of the Jobs API's `runs/get`."""

from typing import Any

from airflow_lakeflow.runs.model import Run, TaskRun
from airflow_lakeflow.runs.result import Result
from airflow_lakeflow.semantics.states import NEVER_RAN, State
from airflow_lakeflow.semantics.task_types import CONDITION, FOR_EACH, task_type

EXTENSION = "airflow_lakeflow"
"""The key under which a run and each of its tasks keep what `runs/get` has no field for."""
FORMAT = 1


def milliseconds(seconds: float | None) -> int:
    """A time or duration as the API gives it, where 0 means "not yet"."""
    return round((seconds or 0) * 1000)


def state_fields(result: Result | None, *, of_job: bool = False) -> dict[str, Any]:
    """The `state` and `status` of a run or a task run, as recorded responses spell them."""
    if result is None:
        return {"state": {"life_cycle_state": "RUNNING", "state_message": ""}, "status": {"state": "RUNNING"}}
    state = result.state
    life_cycle = "INTERNAL_ERROR" if of_job and state is State.FAILED else "TERMINATED"
    if state in NEVER_RAN or state is State.MAXIMUM_CONCURRENT_RUNS_REACHED:
        life_cycle = "SKIPPED"
    details = {
        "code": result.termination_code,
        "message": result.message,
        "type": "CLIENT_ERROR" if state in (State.FAILED, State.TIMEDOUT) else "SUCCESS",
    }
    return {
        "state": {
            "life_cycle_state": life_cycle,
            "result_state": state.value,
            "state_message": result.message,
            "user_cancelled_or_timedout": state in (State.CANCELED, State.TIMEDOUT),
        },
        "status": {"state": "TERMINATED", "termination_details": details},
    }


def run_to_api(run: Run) -> dict[str, Any]:
    """The whole run, with one `tasks` entry per attempt."""
    parameters = [
        {"name": name}
        | ({"default": run.defaults[name]} if name in run.defaults else {})
        | ({"value": run.overrides[name]} if name in run.overrides else {})
        for name in run.defaults | run.overrides
    ]
    trigger = run.trigger
    return {
        "job_id": run.job_id,
        "run_id": run.run_id,
        "run_name": run.name,
        "start_time": milliseconds(run.start_time),
        "end_time": milliseconds(run.end_time),
        "run_duration": milliseconds(run.seconds),
        **({"queue_duration": milliseconds(run.queued)} if run.queued else {}),
        **state_fields(Result(run.state, run.message, code=run.code) if run.state else None, of_job=True),
        "trigger": trigger.type.upper(),
        "job_parameters": parameters,
        "tasks": [task_to_api(attempt) for attempts in run.attempts.values() for attempt in attempts],
        EXTENSION: {
            "format": FORMAT,
            "kind": run.kind,
            "job_key": run.job_key,
            "only": list(run.only),
            "repairs": [milliseconds(start) for start in run.repairs],
            "notes": run.notes,
            "trigger_time": trigger.time.isoformat(),
            "trigger_details": trigger.details,
            "backfill": trigger.backfill and trigger.backfill.isoformat(),
        },
    }


def task_to_api(attempt: TaskRun) -> dict[str, Any]:
    """One `tasks` or `iterations` entry."""
    kind, result = task_type(attempt.settings), attempt.result
    entry = {
        "run_if": "ALL_SUCCESS",
        **attempt.settings,
        "run_id": attempt.run_id,
        "attempt_number": attempt.attempt_number,
        "start_time": milliseconds(attempt.start_time),
        "end_time": milliseconds(attempt.end_time),
        "execution_duration": milliseconds(attempt.seconds),
        **{f"{phase}_duration": milliseconds(seconds) for phase, seconds in attempt.phases.items()},
        **state_fields(result),
        EXTENSION: _extension(attempt),
    }
    if attempt.resolved is not None:
        entry["resolved_values"] = {kind: attempt.resolved}
    if kind == CONDITION and result and result.outcome:
        entry[kind] = {**entry[kind], "outcome": result.outcome}
    if kind == FOR_EACH and attempt.ran:
        entry[kind] = {**entry[kind], "stats": {"task_run_stats": _iteration_counts(attempt)}}
        entry["iterations"] = [task_to_api(iteration) for iteration in attempt.iterations]
    return entry


def _extension(attempt: TaskRun) -> dict[str, Any]:
    fields = {name: getattr(attempt, name) for name in ("reason", "because", "cause", "repair")}
    for name in ("trace", "values", "output", "exit_value", "log_file", "stubbed"):
        fields[name] = getattr(attempt.result, name, None)
    fields["iteration"] = attempt.iteration and attempt.iteration._asdict()
    fields["child"] = attempt.child and run_to_api(attempt.child)
    return {name: value for name, value in fields.items() if value}


def _iteration_counts(loop: TaskRun) -> dict[str, int]:
    states = [attempt.state for attempt in loop.last_iterations()]
    active, succeeded = states.count(None), states.count(State.SUCCESS)
    inputs = (loop.resolved or {}).get("inputs")
    return {
        "total_iterations": len(inputs) if isinstance(inputs, list) else len(states),
        "scheduled_iterations": len(states),
        "active_iterations": active,
        "completed_iterations": len(states) - active,
        "succeeded_iterations": succeeded,
        "failed_iterations": len(states) - active - succeeded,
    }
