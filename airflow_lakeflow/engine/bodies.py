"""One attempt at a task's own work: what goes in, what comes out, and who carries it out."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from airflow_lakeflow.semantics.references.scope import Iteration
from airflow_lakeflow.semantics.states import State


class Attempt(NamedTuple):
    """Everything that a task's code can see."""

    job_key: str
    task_key: str
    """Inside a for each, the nested task's key."""
    run_id: int
    job_run_id: int
    executions: int
    """How many attempts at this work came before, over all repairs."""
    settings: Mapping[str, Any]
    """The task's settings, with references resolved and job parameters pushed down."""
    values_of: Callable[[str], Mapping[str, Any]]
    """The task values of a finished task; empty for any other key."""
    upstream: Callable[[], list[str]]
    """The keys of the tasks above this one, nested tasks included."""
    timeout: float | None = None
    iteration: Iteration | None = None
    root: Path | None = None
    workspace_root: str | None = None
    local_file: str | None = None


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
        return self.code or _TERMINATION_CODES.get(self.state, "SKIPPED")

    @property
    def error_code(self) -> str:
        """`{{tasks.k.error_code}}`: the termination code in CamelCase, and empty on success."""
        return "" if self.state is State.SUCCESS else self.termination_code.title().replace("_", "")


_TERMINATION_CODES = {
    State.SUCCESS: "SUCCESS",
    State.SUCCESS_WITH_FAILURES: "SUCCESS_WITH_FAILURES",
    State.FAILED: "RUN_EXECUTION_ERROR",
    State.TIMEDOUT: "CANCELED",
    State.CANCELED: "USER_CANCELED",
    State.DISABLED: "DISABLED",
    State.MAXIMUM_CONCURRENT_RUNS_REACHED: "MAX_CONCURRENT_RUNS_EXCEEDED",
}

Finish = Callable[[Result], None]
Stop = Callable[[], Result]
"""Ends the work before returning, and gives what it had produced. The engine sets the state."""


class Bodies(Protocol):
    """Carries out attempts for the engine, which keeps the timeouts and retries."""

    def start(self, attempt: Attempt, finish: Finish) -> Stop:
        """Begin the work. Call `finish` later from the event loop; after `Stop` the call is ignored."""

    def replaces(self, job_key: str, task_key: str) -> bool:
        """Whether to `start` this Run Job task like any other, in place of running its child job."""
