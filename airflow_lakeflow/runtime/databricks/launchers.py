"""The two ways in which one attempt at a task becomes a run: `runs/submit`, and `run-now` for Run Job."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from math import ceil
from typing import TYPE_CHECKING, Any, NamedTuple

from airflow_lakeflow.runs.decode import result_of
from airflow_lakeflow.runs.result import Result
from airflow_lakeflow.runtime.attempt import policy_of
from airflow_lakeflow.runtime.databricks.failure_log import read_run, report_run, with_error
from airflow_lakeflow.runtime.databricks.launch_notes import Notes
from airflow_lakeflow.runtime.databricks.lookups import workspace_of
from airflow_lakeflow.runtime.databricks.payload import limit_notifications, run_now_request, submit_request
from airflow_lakeflow.runtime.databricks.task_values import Bridge
from airflow_lakeflow.runtime.databricks.tokens import Identity, Mark
from airflow_lakeflow.runtime.databricks.waiter import Waiter
from airflow_lakeflow.semantics.job_result import run_job_state
from airflow_lakeflow.semantics.references.parameters import resolve_task
from airflow_lakeflow.semantics.references.scope import Scope
from airflow_lakeflow.semantics.states import CANCELED, SUCCEEDED, State
from airflow_lakeflow.semantics.task_types import task_type
from airflow_lakeflow.version_compat import DEFERRED_TASKS_COUNT
from airflow_lakeflow.workspace.client import Json
from airflow_lakeflow.workspace.run_watcher import Watch, lasted

if TYPE_CHECKING:
    from airflow_lakeflow.operators.task import LakeflowTaskOperator
    from airflow_lakeflow.runtime.context import RunContext

_CLOCK_TOLERANCE = 0.95


class Ending(NamedTuple):
    """How one attempt ended."""

    result: Result
    run_id: int
    """The id that `{{tasks.k.run_id}}` gives."""
    resolved: Mapping[str, Any] | None = None


class Launcher(ABC):
    """Makes the runs of one task instance, and reads them."""

    def __init__(self, run: RunContext, operator: LakeflowTaskOperator, *, resumed: bool) -> None:
        self._run, self._operator, self._identity = run, operator, Identity(run, resumed=resumed)
        self.client, policy, limit = (
            workspace_of(run.job).client,
            policy_of(operator),
            operator.execution_timeout,
        )
        limits = (policy.timeout, limit.total_seconds() if limit else None)
        self.policy = policy._replace(timeout=min(filter(None, limits), default=None))
        # Where a deferred iteration would free its place in the loop, it waits on the worker.
        deferrable = run.job.deferrable and (DEFERRED_TASKS_COUNT or run.iteration is None)
        self.waiter = Waiter(run, self.client, deferrable=deferrable, unanswered=self._unanswered)

    @abstractmethod
    def going(self) -> tuple[int, int] | None:
        """End the runs from before a clear, and give the attempt and run id that this round has reached."""

    @abstractmethod
    def launch(self, attempt: int, scope: Scope) -> int:
        """Start an attempt, or get the run that an earlier try started for it."""

    @abstractmethod
    def ending(self, found: Json) -> Ending:
        """Read a finished run."""

    def watch(self, run_id: int) -> Watch:
        """What to wait for."""
        return Watch(run_id, deadline=self._run.deadline)

    def wait_for_turn(self) -> None:  # noqa: B027
        """Return when a launch would keep within the concurrency of the task's for each."""

    def close(self) -> None:  # noqa: B027
        """Forget the runs, which have all ended."""

    def _unanswered(self) -> list[int]:
        return []


class Submits(Launcher):
    """One-time runs. Their tokens and names are all the memory that a try needs."""

    def going(self) -> tuple[int, int] | None:
        """See `Launcher`. A first try has nothing to look for."""
        if self._run.ti.try_number <= 1 and not self._run.repair_count:
            return None
        going = None
        for mark, run_id in list(self._active()):
            if mark == self._identity.mark(mark.attempt):
                going = mark.attempt, run_id
            elif mark.map_index == self._identity.map_index:
                self.waiter.end_earlier(run_id)
        return going

    def wait_for_turn(self) -> None:
        """Airflow's own limit misses an iteration whose worker died and whose run goes on."""
        run, own = self._run, self._identity.map_index
        limit = self._operator.max_active_tis_per_dagrun if run.iteration else None
        while limit and sum(mark.map_index != own for mark, _ in self._active()) >= limit:
            if run.deadline is not None and time.time() > run.deadline:
                return
            self._operator.log.info("%s other iterations are still going. Waiting for one to end.", limit)
            time.sleep(self.client.pause(15))

    def launch(self, attempt: int, scope: Scope) -> int:
        """See `Launcher`."""
        run, operator = self._run, self._operator
        settings = dict(operator.settings)
        if operator.shared_libraries:
            settings["libraries"] = [*operator.shared_libraries, *settings.get("libraries", ())]
        request = run.deployed(submit_request(run.job.settings, operator.task_key, settings))
        [task] = request.pop("tasks")
        kind = task_type(task)
        as_written = {name: task.pop(name) for name in (kind, "description") if name in task}
        task = scope.render(task) | resolve_task(as_written, scope)
        if self.policy.timeout:
            task["timeout_seconds"] = ceil(self.policy.timeout)
        request = scope.render(request) | {"tasks": [task]}
        limit_notifications(request, first=attempt == 1, last=attempt > self.policy.retries)
        if run.deadline is not None:
            # Databricks then stops the run even if Airflow is down.
            request["timeout_seconds"] = max(ceil(run.deadline - time.time()), 1)
        position = f"[{run.iteration.position}]" if run.iteration else ""
        name = f"{scope.job_name[:500]}: {operator.task_key}{position} in {run.ti.run_id}"
        request |= {
            "run_name": f"{name} {self._identity.mark(attempt)}",
            "idempotency_token": self._identity.token(attempt),
            "tasks": Bridge(run, operator, self.client).around(task),
        }
        return self.client.start_run("2.2/jobs/runs/submit", request)

    def ending(self, found: Json) -> Ending:
        """The task's own state counts. The run's would show a failure as a success where a bridge follows."""
        shown = read_run(found)
        task = shown.attempts.get(self._operator.task_key, [None])[-1]
        result = task.result if task else None
        if task is None or result is None or not task.ran:
            why = " ".join(filter(None, (shown.message, result.message if result else "")))
            stopped = shown.state in (State.CANCELED, State.TIMEDOUT) or (result and result.state in CANCELED)
            return Ending(
                Result(State.CANCELED if stopped else State.FAILED, f"It did not run. {why}"), shown.run_id
            )
        if result.state in (State.FAILED, State.TIMEDOUT):
            result = with_error(self.client, task.run_id, result)
        elif result.state is not State.CANCELED:
            result = result._replace(state=State.SUCCESS if result.state in SUCCEEDED else State.FAILED)
        result = Bridge(self._run, self._operator, self.client).collect(shown, task.run_id, result)
        return Ending(result, task.run_id, task.settings.get(task_type(task.settings)))

    def _active(self) -> Iterator[tuple[Mark, int]]:
        """The runs of all instances of this task that are still going."""
        query = {"active_only": True, "run_type": "SUBMIT_RUN", "limit": 25}
        for found in self.client.items("2.2/jobs/runs/list", "runs", query):
            if (mark := Mark.read(found.get("run_name", ""))) and mark.task == self._identity.task:
                yield mark, found["run_id"]

    def _unanswered(self) -> list[int]:
        return [run_id for mark, run_id in self._active() if mark.map_index == self._identity.map_index]


class ChildRuns(Launcher):
    """Runs of the saved job that a Run Job task names."""

    def __init__(self, run: RunContext, operator: LakeflowTaskOperator, *, resumed: bool) -> None:
        super().__init__(run, operator, resumed=resumed)
        self._notes = Notes(run, self._identity, self.client, self.waiter)

    def going(self) -> tuple[int, int] | None:
        """See `Launcher`."""
        note = self._notes.read()
        if note and self._notes.is_current(note):
            attempt = int(note.request["idempotency_token"].rpartition("-")[2])
            return attempt, note.run_id or self._start(note.request)
        if note and (run_id := self._notes.run_id(note)):
            self.waiter.end_earlier(run_id)
        return None

    def launch(self, attempt: int, scope: Scope) -> int:
        """See `Launcher`."""
        settings = self._run.deployed(self._operator.settings)
        request = run_now_request(settings, resolve_task(settings, scope))
        return self._start(request | {"idempotency_token": self._identity.token(attempt)})

    def watch(self, run_id: int) -> Watch:
        """`run-now` takes no timeout, so the task's is enforced by cancelling."""
        return Watch(run_id, timeout=self.policy.timeout, deadline=self._run.deadline)

    def ending(self, found: Json) -> Ending:
        """A cancel counts as ours, for the timeout, if the run had lasted that long."""
        child, timeout = result_of(found), self.policy.timeout
        assert child
        failures = "".join(f"\n{line}" for line in report_run(self.client, found))
        if child.state is State.CANCELED and timeout and lasted(found) >= timeout * _CLOCK_TOLERANCE:
            return Ending(Result(State.TIMEDOUT, f"It was cancelled after {timeout:g} s."), found["run_id"])
        message = f"Job {found.get('run_name', found.get('job_id'))} ended {child.state}. {child.message}"
        return Ending(Result(run_job_state(child.state), message.strip() + failures), found["run_id"])

    def close(self) -> None:
        """See `Launcher`. The tokens still lead a further try to the same runs."""
        if self._notes.read():
            self._notes.delete()

    def _start(self, request: Json) -> int:
        run_id = self._notes.launch(request).run_id
        assert run_id
        return run_id
