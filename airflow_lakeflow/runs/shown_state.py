"""The word that every view has for the state of an attempt."""

from airflow_lakeflow.runs.model import TaskRun
from airflow_lakeflow.semantics.states import State

STUBBED = "STUBBED"


def shown_state(attempt: TaskRun) -> str:
    """The result state, or RUNNING. A stub's success is never shown as work that was done."""
    if attempt.result and attempt.result.stubbed and attempt.state is State.SUCCESS:
        return STUBBED
    return attempt.state or "RUNNING"
