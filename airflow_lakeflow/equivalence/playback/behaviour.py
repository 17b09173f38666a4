"""What each Airflow task does in a scenario if it gets to run, even one that Lakeflow never ran."""

from collections.abc import Sequence
from typing import NamedTuple

from airflow_lakeflow.contract import Role
from airflow_lakeflow.engine.scenarios.model import Scenario, TaskScript
from airflow_lakeflow.engine.scenarios.playing import DEFAULT_SECONDS
from airflow_lakeflow.equivalence.model.graph import WORK, Graph, Vertex
from airflow_lakeflow.equivalence.model.lakeflow_side import Flow
from airflow_lakeflow.equivalence.model.trigger_rules import FAILED, SUCCESS
from airflow_lakeflow.equivalence.search.witnesses import MAX_ATTEMPTS
from airflow_lakeflow.runs.model import Run, TaskRun
from airflow_lakeflow.semantics.states import SUCCEEDED, State

FINAL = "final"
"""A failure that is not retried."""


class Try(NamedTuple):
    """One of Airflow's tries."""

    ending: str
    """success, failed or `FINAL`."""
    attempts: int
    """How often the work has been done by the end of it."""


class Behaviour(NamedTuple):
    """What one Airflow task does."""

    instances: list[list[Try]]
    """The tries of each instance, up to the first that is not retried. An unmapped task is one instance."""
    outcome: str = "true"
    seconds: float = 0
    """How long it takes, if the scenario makes it slower than the other tasks."""


def behaviours(flow: Flow, graph: Graph, scenario: Scenario, run: Run) -> dict[str, Behaviour]:
    """The behaviour of each task that does work. `run` is what Lakeflow made of the scenario."""
    return {v.id: _behaviour(flow, v, scenario, run) for v in graph.vertices if v.role in WORK}


def slow_tasks(behaviour: dict[str, Behaviour]) -> list[str]:
    """The tasks to finish last, in order."""
    return sorted(
        (each for each in behaviour if behaviour[each].seconds), key=lambda each: behaviour[each].seconds
    )


def _behaviour(flow: Flow, vertex: Vertex, scenario: Scenario, run: Run) -> Behaviour:
    if vertex.task_key is None:
        passes = run.state is State.SUCCESS or (run.state in SUCCEEDED and not vertex.foreign)
        return Behaviour([_tries([SUCCESS if passes else FAILED], vertex, False)])
    task, script = flow.job.by_key[vertex.task_key], scenario.script(vertex.task_key)
    retry_on_timeout = flow.policy(task.task_key).retry_on_timeout
    made = [attempt for attempt in run.attempts.get(task.task_key, ()) if attempt.ran]
    endings = [_endings(made, script)]
    if task.nested and (vertex.role is Role.ITERATION or not made):
        count = (
            len(made[-1].last_iterations()) if made else 1 if script.inputs is None else len(script.inputs)
        )
        attempts: dict[int, list[TaskRun]] = {position: [] for position in range(count)}
        for attempt in made[-1].iterations if made else ():
            attempts[attempt.iteration.position if attempt.iteration else 0].append(attempt)
        endings = [
            _endings(
                attempts[position], scenario.iteration_script(task.task_key, task.nested.task_key, position)
            )
            for position in attempts
        ]
        if vertex.role is not Role.ITERATION:
            endings = [[SUCCESS if all(each[-1] == SUCCESS for each in endings) else FAILED]]
    outcome = (made[-1].result.outcome if made and made[-1].result else None) or script.outcome or "true"
    slow = (script.seconds or 0) > DEFAULT_SECONDS and vertex.role is not Role.LOOP
    instances = [_tries(each, vertex, retry_on_timeout) for each in endings]
    return Behaviour(instances, outcome, script.seconds or 0 if slow else 0)


def _endings(made: Sequence[TaskRun], script: TaskScript) -> list[str]:
    """How attempts end: as in Lakeflow, then as scripted unless something but the script failed them."""
    endings = [str(attempt.state).lower() for attempt in made]
    if endings and endings[-1] != script.ending(len(made) - 1):
        return endings
    return [*endings, *script.attempts[len(made) :]]


def _tries(endings: Sequence[str], vertex: Vertex, retry_on_timeout: bool) -> list[Try]:
    tries: list[Try] = []
    attempts = 0
    while len(tries) <= min(vertex.retries, MAX_ATTEMPTS) and (not tries or tries[-1].ending == FAILED):
        for _ in range(min(vertex.inner_retries, MAX_ATTEMPTS) + 1):
            ending = endings[min(attempts, len(endings) - 1)]
            attempts += 1
            retried = ending == FAILED or (ending == "timedout" and retry_on_timeout)
            if not retried:
                break
        retried = retried or (ending == "timedout" and vertex.foreign)
        tries.append(Try(SUCCESS if ending == SUCCESS else FAILED if retried else FINAL, attempts))
    return tries
