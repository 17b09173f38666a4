"""One try of `LakeflowTaskOperator`."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from airflow_lakeflow.contract import SPARE_TRIES
from airflow_lakeflow.runtime.context import RunContext, running, too_late
from airflow_lakeflow.semantics.references.parameters import resolve_task
from airflow_lakeflow.semantics.references.scope import CurrentTask
from airflow_lakeflow.semantics.references.values import TaskError
from airflow_lakeflow.semantics.retries import RetryPolicy, retry_policy
from airflow_lakeflow.semantics.states import State
from airflow_lakeflow.semantics.task_types import NOTEBOOK, task_type

if TYPE_CHECKING:
    from airflow_lakeflow.operators.task import LakeflowTaskOperator


class AttemptFailedError(Exception):
    """An attempt failed and Lakeflow would make another, so Airflow should retry."""


def run_task(operator: LakeflowTaskOperator, context: Any) -> None:
    """Carry out one try on the job's backend."""
    with running(operator, context) as run:
        enter_task(run, operator)
        if run.job.backend == "databricks":
            from airflow_lakeflow.runtime.databricks.task import execute

            execute(run, operator)
        else:
            _run_here(run, operator)


def enter_task(run: RunContext, operator: LakeflowTaskOperator) -> None:
    """Check the conf, and give an iteration its item."""
    run.check_tasks_mode()
    if operator.role == "iteration":
        from airflow_lakeflow.runtime.for_each import enter_iteration

        enter_iteration(run, operator.page + operator.slot)  # type: ignore[attr-defined]


def policy_of(operator: LakeflowTaskOperator) -> RetryPolicy:
    """The task's retries and timeout. The operator's `retries` is the one place that holds their number."""
    spare = SPARE_TRIES if operator.job.backend == "databricks" else 0
    return retry_policy(operator.settings)._replace(retries=max((operator.retries or 0) - spare, 0))


def attempt_of(run: RunContext, operator: LakeflowTaskOperator, executions: int, tries: int) -> CurrentTask:
    """What `{{task.*}}` stands for in one attempt."""
    return run.current_task(executions, tries, operator.settings.get(NOTEBOOK, {}).get("notebook_path", ""))


def _run_here(run: RunContext, operator: LakeflowTaskOperator) -> None:
    policy, task = policy_of(operator), attempt_of(run, operator, run.ti.try_number, run.tries)
    settings: Mapping[str, Any] | TaskError
    try:
        settings = resolve_task(operator.settings, run.scope(task))
    except TaskError as error:
        settings = error
    if run.scenario:
        from airflow_lakeflow.runtime.local.scripted import play_attempt

        result, start, end = play_attempt(run, operator, run.scenario, settings, policy)
    else:
        from airflow_lakeflow.runtime.local.task import run_code

        start, result = time.time(), run_code(run, operator, task, settings, policy)
        end = time.time()
    retrying = policy.retries_after(result.state, run.tries)
    last_moment = policy.next_start(start, end) if retrying else end
    if (
        run.deadline is not None
        and last_moment > run.deadline
        and (run.scenario or result.state is not State.SUCCESS)
    ):
        result, end, retrying = too_late()._replace(values=result.values), last_moment, False
    resolved = None if isinstance(settings, TaskError) else settings.get(task_type(settings))
    run.publish(result, task, resolved, end)
    if not retrying:
        run.conclude(result)
        return
    # Airflow counts `retry_delay` from the end of a try, and Lakeflow its interval from the start.
    if not run.scenario:
        time.sleep(last_moment - end)
    raise AttemptFailedError(f"{result.state}: {result.message}")
