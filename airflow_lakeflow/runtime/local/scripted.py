"""One try of a task under a scenario. No code runs and nothing waits: time is virtual."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from airflow_lakeflow.engine.event_loop import EventLoop
from airflow_lakeflow.engine.execution import Execution, child_result, child_trigger
from airflow_lakeflow.engine.retrying import MAX_VIRTUAL_RETRIES
from airflow_lakeflow.engine.scenarios.model import Scenario, TaskScript
from airflow_lakeflow.engine.scenarios.playing import play, timed_out
from airflow_lakeflow.runs.result import Result
from airflow_lakeflow.runtime.context import RunContext
from airflow_lakeflow.semantics.references.values import TaskError
from airflow_lakeflow.semantics.retries import RetryPolicy
from airflow_lakeflow.semantics.states import Reading, State
from airflow_lakeflow.semantics.task_types import RUN_JOB
from airflow_lakeflow.spec.embedding import job_from_data

if TYPE_CHECKING:
    from airflow_lakeflow.operators.task import LakeflowTaskOperator

_Player = Callable[[int], tuple[Result, float]]
"""Gives the result and the length of the attempt that follows so many earlier ones."""


def play_attempt(
    run: RunContext,
    operator: LakeflowTaskOperator,
    scenario: Scenario,
    settings: Mapping[str, Any] | TaskError,
    policy: RetryPolicy,
) -> tuple[Result, float, float]:
    """This try's result, start and end."""

    @cache
    def play_child() -> tuple[Result, float]:
        assert operator.child
        assert not isinstance(settings, TaskError)
        return _play_child(run, scenario, operator.child, settings, policy.timeout)

    def player(script: TaskScript, executions: int) -> tuple[Result, float]:
        if isinstance(settings, TaskError):
            return Result(State.FAILED, str(settings)), 0
        if operator.child and not script.overrides_child:
            return play_child()
        return play(script, executions, policy.timeout)

    start, script = run.ready, scenario.script(operator.task_key)
    if run.iteration:
        loop_key = run.records.loop_part(operator, "inputs").task_key
        script_at = partial(scenario.iteration_script, loop_key, operator.task_key)
        script = script_at(run.iteration.position)
        lanes = [start] * (operator.max_active_tis_per_dagrun or 1)
        for position in _played_before(run, run.iteration.position) if run.deadline is not None else ():
            heapq.heapreplace(
                lanes, _end_of_all_attempts(partial(player, script_at(position)), lanes[0], policy)
            )
        start = lanes[0]
    executions = run.ti.try_number - 1
    for earlier in range(executions - run.tries + 1, executions):
        start = policy.next_start(start, start + player(script, earlier)[1])
    result, seconds = player(script, executions)
    return result, start, start + seconds


def _played_before(run: RunContext, position: int) -> list[int]:
    """The earlier iterations that take time. Those that a repair keeps take none."""
    records = run.records.iterations(run.ti.task_id) if run.repair_count else ()
    kept = {record.position for record in records if record.repair < run.repair_count}
    return [earlier for earlier in range(position) if earlier not in kept]


def _end_of_all_attempts(player: _Player, start: float, policy: RetryPolicy) -> float:
    made = 0
    while True:
        result, seconds = player(made)
        made += 1
        if not policy.retries_after(result.state, made) or made > MAX_VIRTUAL_RETRIES:
            return start + seconds
        start = policy.next_start(start, start + seconds)


def _play_child(
    run: RunContext,
    scenario: Scenario,
    data: Mapping[str, Any],
    settings: Mapping[str, Any],
    timeout: float | None,
) -> tuple[Result, float]:
    child, start = job_from_data(data), run.start_time.timestamp() + run.ready
    execution = Execution(
        child,
        EventLoop(start),
        scenario.of_child(child.key),
        excluded=Reading(run.job.excluded or Reading.DOCUMENTED),
        serverless_retries=run.job.serverless_retries,
    )
    child_run = execution.start(settings[RUN_JOB].get("job_parameters", {}), trigger=child_trigger(start))
    execution.loop.run_until(lambda: child_run.state is not None)
    if timeout and child_run.seconds > timeout:
        return timed_out(timeout), timeout
    return child_result(child_run), child_run.seconds
