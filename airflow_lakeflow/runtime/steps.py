"""The small steps of `mode="tasks"`: if/else, its branches, and the job's timeout."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from airflow_lakeflow.engine.scenarios.playing import run_condition
from airflow_lakeflow.runs.result import Result
from airflow_lakeflow.runtime.context import RunContext, running, too_late
from airflow_lakeflow.semantics.conditions import compared_placeholder
from airflow_lakeflow.semantics.references.values import TaskError
from airflow_lakeflow.semantics.states import State
from airflow_lakeflow.version_compat import fail_task, skip_task

if TYPE_CHECKING:
    from airflow_lakeflow.operators.base import LakeflowOperator
    from airflow_lakeflow.operators.condition import LakeflowConditionOperator, LakeflowOutcomeOperator


def is_late(run: RunContext) -> bool:
    """Whether the whole run was over before this task became ready."""
    return run.deadline is not None and run.ready > run.deadline


def evaluate_condition(operator: LakeflowConditionOperator, context: Any) -> str | None:
    """Evaluate an if/else task, and return its outcome."""
    with running(operator, context) as run:
        run.check_tasks_mode()
        script = run.scenario.script(operator.task_key) if run.scenario else None
        task = run.current_task(run.ti.try_number, 1)
        try:
            condition = run.deployed(operator.condition)
            result, resolved = run_condition(condition, run.scope(task), script, run.ti.try_number - 1)
            if not run.scenario and (problem := compared_placeholder(resolved, run.job.deploy_values)):
                raise TaskError(problem)
        except TaskError as error:
            result, resolved = Result(State.FAILED, str(error)), None
        result = too_late() if is_late(run) else result
        run.publish(result, task, resolved)
        run.conclude(result)
        return result.outcome


def take_branch(operator: LakeflowOutcomeOperator, context: Any) -> None:
    """Skip unless the if/else above gave this branch's outcome."""
    with running(operator, context) as run:
        record = run.records.of(run.records.by_key[operator.task_key].task_id)
        outcome = record and record.result.outcome
        if outcome is None:
            fail_task(f"{operator.task_key} has no outcome. Clear it, so that it is evaluated.")
        if outcome != operator.outcome:
            skip_task(f"{operator.task_key} is {outcome}.")


def record_start(operator: LakeflowOperator, context: Any) -> None:
    """Note the time at which the job starts."""
    with running(operator, context) as run:
        if run.scenario or run.repair_count:
            run.publish(Result(State.SUCCESS))
        else:
            run.start_time = datetime.now(UTC)
            run.publish(Result(State.SUCCESS), end=run.start_time.timestamp())


def check_deadline(operator: LakeflowOperator, context: Any) -> None:
    """Fail if the job's timeout has passed."""
    with running(operator, context) as run:
        if is_late(run):
            run.conclude(too_late())
