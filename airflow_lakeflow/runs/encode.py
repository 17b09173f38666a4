"""Times and results as the Jobs API's `runs/get` spells them."""

from typing import Any

from airflow_lakeflow.runs.result import Result
from airflow_lakeflow.semantics.states import NEVER_RAN, State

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
