"""How one attempt, or one run, ended."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from airflow_lakeflow.semantics.states import State


class Result(NamedTuple):
    """How an attempt ended. A task that never ran has one too."""

    state: State
    message: str = ""
    trace: str = ""
    values: Mapping[str, Any] = {}
    output: Mapping[str, Any] = {}
    """What `{{tasks.k.output.*}}` reads: `rows`, `alert_state`, `catalog_name`, `schema_name`."""
    outcome: str | None = None
    """An if/else task's "true" or "false"."""
    exit_value: str | None = None
    """What a notebook gave to `dbutils.notebook.exit`."""
    log_file: str | None = None
    stubbed: bool = False
    """The task's own code did not run, at the user's request."""
    code: str | None = None
    """The termination code, such as `RESOURCE_NOT_FOUND`, where it is not the usual one for the state."""

    @property
    def termination_code(self) -> str:
        """`status.termination_details.code`."""
        return self.code or TERMINATION_CODES.get(self.state, "SKIPPED")

    @property
    def error_code(self) -> str:
        """`{{tasks.k.error_code}}`: the termination code in CamelCase, and empty on success."""
        return "" if self.state is State.SUCCESS else self.termination_code.title().replace("_", "")


TERMINATION_CODES = {
    State.SUCCESS: "SUCCESS",
    State.SUCCESS_WITH_FAILURES: "SUCCESS_WITH_FAILURES",
    State.FAILED: "RUN_EXECUTION_ERROR",
    State.TIMEDOUT: "CANCELED",
    State.CANCELED: "USER_CANCELED",
    State.DISABLED: "DISABLED",
    State.MAXIMUM_CONCURRENT_RUNS_REACHED: "MAX_CONCURRENT_RUNS_EXCEEDED",
}
