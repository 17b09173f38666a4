"""Attempts at a task under a scenario."""

import heapq
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from airflow_lakeflow.engine.event_loop import EventLoop
from airflow_lakeflow.engine.execution import Execution, child_trigger, run_child
from airflow_lakeflow.engine.retrying import MAX_VIRTUAL_RETRIES
from airflow_lakeflow.engine.scenarios.model import Scenario, TaskScript
from airflow_lakeflow.engine.scenarios.playing import play
from airflow_lakeflow.runs.model import Run
from airflow_lakeflow.runs.result import Result
from airflow_lakeflow.runtime.context import RunContext
from airflow_lakeflow.runtime.local.on_worker import Settings, WorkerAttempts
from airflow_lakeflow.runtime.nodes import TaskNode
from airflow_lakeflow.semantics.references.scope import CurrentTask
from airflow_lakeflow.semantics.references.values import TaskError
from airflow_lakeflow.semantics.retries import RetryPolicy
from airflow_lakeflow.semantics.states import Reading, State
from airflow_lakeflow.semantics.task_types import RUN_JOB
from airflow_lakeflow.spec.embedding import job_from_data
from airflow_lakeflow.spec.model import Job

_Player = Callable[[int], tuple[Result, float]]
"""Gives the result and the length of the attempt that follows so many earlier ones."""


class ScriptedAttempts(WorkerAttempts):
    """Plays a task's script, from the virtual time at which each attempt would start."""

    def __init__(self, run: RunContext, node: TaskNode, policy: RetryPolicy, scenario: Scenario) -> None:
        super().__init__(run, node, policy)
        self._scenario = scenario

    def _carry_out(self, number: int, task: CurrentTask, settings: Settings) -> tuple[Result, float, float]:
        run, node, policy, scenario = self._run, self._node, self._policy, self._scenario
        play_child = cache(partial(_play_child, run, scenario, node.child, settings, policy.timeout))

        def player(script: TaskScript, executions: int) -> tuple[Result, float]:
            if isinstance(settings, TaskError):
                return Result(State.FAILED, str(settings)), 0
            if node.child and not script.overrides_child:
                return play_child()
            return play(script, executions, policy.timeout)

        start, script = run.backend.now(), scenario.script(node.task_key)
        if run.iteration:
            script_at = partial(scenario.iteration_script, run.records.loop_of(node).task_key, node.task_key)
            script = script_at(run.iteration.position)
            lanes = [start] * (node.max_active_tis_per_dagrun or 1)
            for position in _played_before(run, run.iteration.position) if run.stop_time is not None else ():
                end = _end_of_all_attempts(partial(player, script_at(position)), lanes[0], policy)
                heapq.heapreplace(lanes, end)
            start = lanes[0]
        executions = self._before_clear + number - 1
        for earlier in range(self._before_clear, executions):
            start = policy.next_start(start, start + player(script, earlier)[1])
        result, seconds = player(script, executions)
        if run.is_late(start + seconds):
            result = run.too_late()._replace(values=result.values)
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
    run: RunContext, scenario: Scenario, data: Any, settings: Any, timeout: float | None
) -> tuple[Result, float]:
    now = run.start_time.timestamp() + run.backend.now()

    def start(child: Job) -> Run:
        reading, retries = Reading(run.job.excluded or Reading.DOCUMENTED), run.job.serverless_retries
        execution = Execution(child, EventLoop(now), scenario.of_child(child.key), None, reading, retries)
        child_run = execution.start(settings[RUN_JOB].get("job_parameters", {}), trigger=child_trigger(now))
        execution.loop.run_until(lambda: child_run.state is not None)
        return child_run

    result, child_run = run_child(job_from_data(data), timeout, start)
    return result, child_run.seconds
