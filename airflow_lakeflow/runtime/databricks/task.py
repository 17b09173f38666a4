"""One try of `LakeflowTaskOperator` on Databricks.

Attempt n of a round always has the same idempotency token, and is launched only after attempt n - 1 has been
seen to fail. So whichever try gets there, and however often, each attempt is made once and none overlap.
"""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from airflow_lakeflow.runs.result import Result
from airflow_lakeflow.runtime.attempt import AttemptFailedError, attempt_of, enter_task
from airflow_lakeflow.runtime.context import RunContext, running, too_late
from airflow_lakeflow.runtime.databricks.launchers import ChildRuns, Ending, Launcher, Submits
from airflow_lakeflow.runtime.databricks.lookups import forget_workspace
from airflow_lakeflow.runtime.schedule.run_trigger import check_one_owner
from airflow_lakeflow.semantics.references.scope import CurrentTask
from airflow_lakeflow.semantics.references.values import TaskError
from airflow_lakeflow.semantics.states import State
from airflow_lakeflow.semantics.task_types import RUN_JOB
from airflow_lakeflow.workspace.api_error import ApiError
from airflow_lakeflow.workspace.client import Json
from airflow_lakeflow.workspace.run_watcher import Watch, lasted, started

if TYPE_CHECKING:
    from airflow_lakeflow.operators.task import LakeflowTaskOperator

_MAX_HANDOVERS = 10
"""A new try replays the tokens of all earlier attempts, so later attempts share one try."""
_OWN_RUN_ID: Any = "{{task.run_id}}"
"""Left for Databricks to resolve, as only it knows the real one."""


def execute(run: RunContext, operator: LakeflowTaskOperator, event: Mapping[str, Any] | None = None) -> None:
    """Carry out one try, or the rest of it after a deferral."""
    forget_workspace(run.job)
    launcher = (ChildRuns if RUN_JOB in operator.settings else Submits)(run, operator, resumed=bool(event))
    with launcher.waiter.guarded():
        progress = launcher.waiter.progress(event)
        reached = (progress["attempt"], progress["run_id"]) if progress else launcher.going()
        _Try(run, operator, launcher).carry_on(*(reached or (1, None)))


def resume(operator: LakeflowTaskOperator, context: Any, event: Mapping[str, Any]) -> None:
    """Enter the task again after a deferral."""
    with running(operator, context) as run:
        enter_task(run, operator)
        execute(run, operator, event)


class _Try:
    def __init__(self, run: RunContext, operator: LakeflowTaskOperator, launcher: Launcher) -> None:
        self._run, self._operator, self._launcher = run, operator, launcher
        self._policy, self._waiter = launcher.policy, launcher.waiter

    def carry_on(self, attempt: int, run_id: int | None) -> None:
        """Follow the attempts from this one, whose run is given if it is known to be launched."""
        run = self._run
        while True:
            task = self._current(attempt)
            launched = run_id or self._launch(attempt, task)
            if isinstance(launched, Result):
                return self._conclude(Ending(launched, task.run_id), task)
            progress = {"attempt": attempt, "run_id": launched}
            found = self._waiter.until_ended(self._launcher.watch(launched), progress)
            ending = self._launcher.ending(found)
            if not self._policy.retries_after(ending.result.state, attempt):
                return self._conclude(ending, task)
            # Try n makes attempt n. Where deaths have used up tries, the attempts catch up within this one.
            if run.tries <= attempt <= _MAX_HANDOVERS:
                run.publish(ending.result, task._replace(run_id=ending.run_id), ending.resolved)
                raise AttemptFailedError(f"{ending.result.state}: {ending.result.message}")
            self._operator.log.info("Attempt %s ended %s. Another follows.", attempt, ending.result.state)
            attempt, run_id = attempt + 1, None
            self._wait_out_interval(found, attempt)

    def _current(self, attempt: int) -> CurrentTask:
        before_clear = self._run.ti.try_number - self._run.tries
        return attempt_of(self._run, self._operator, before_clear + attempt, attempt)

    def _launch(self, attempt: int, task: CurrentTask) -> int | Result:
        """The attempt's run id, or why it has none. No retry would change such a reason."""
        run, launcher = self._run, self._launcher
        launcher.wait_for_turn()
        if self._is_late():
            return too_late()
        if attempt == 1:
            check_one_owner(run, launcher.client)
        try:
            own = task if isinstance(launcher, ChildRuns) else task._replace(run_id=_OWN_RUN_ID)
            return launcher.launch(attempt, run.scope(own))
        except TaskError as error:
            return Result(State.FAILED, str(error))
        except ApiError as error:
            if not error.refused:
                raise
            return Result(
                State.FAILED, f"Databricks refused the run. {error}", code="INVALID_RUN_CONFIGURATION"
            )

    def _wait_out_interval(self, failed: Json, attempt: int) -> None:
        """Lakeflow counts the interval from the start of the failed attempt."""
        now, interval, deadline = time.time(), self._policy.interval, self._run.deadline
        # The second limit holds where the workspace's clock is ahead of ours.
        due = min(started(failed) + interval, now + interval - lasted(failed), deadline or float("inf"))
        if due > now:
            self._operator.log.info("It starts in %.0f s.", due - now)
            self._waiter.wait(Watch(failed["run_id"], not_before=due), {"attempt": attempt, "run_id": None})

    def _is_late(self) -> bool:
        return self._run.deadline is not None and time.time() >= self._run.deadline

    def _conclude(self, ending: Ending, task: CurrentTask) -> None:
        result = ending.result
        if result.state is State.CANCELED and self._is_late():
            result = result._replace(message=too_late().message)
        self._run.publish(result, task._replace(run_id=ending.run_id), ending.resolved)
        self._launcher.close()
        self._run.conclude(result)
