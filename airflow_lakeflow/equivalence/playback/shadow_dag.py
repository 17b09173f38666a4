"""Inside the embedded Airflow: a DAG of the same shape as another, whose tasks only act out a scenario."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow_lakeflow import version_compat
from airflow_lakeflow.contract import Role
from airflow_lakeflow.equivalence.embedded.inside import compat
from airflow_lakeflow.equivalence.model.graph import Graph, Vertex
from airflow_lakeflow.equivalence.playback.behaviour import FINAL, NodeBehaviour
from airflow_lakeflow.trigger_rules import FAILED


def build(data: str) -> Any:
    """The DAG for a graph's vertices and their behaviours, given as JSON."""
    fields, acts = json.loads(data)
    graph = Graph(Vertex._make(each)._replace(role=Role(each[1])) for each in fields)
    behaviour = {task_id: NodeBehaviour._make(each) for task_id, each in acts.items()}
    with version_compat.DAG("shadow", schedule=None, start_date=datetime(2000, 1, 1, tzinfo=UTC)) as dag:
        for vertex in graph.vertices:
            _task(vertex, graph, behaviour, dag).set_upstream([dag.get_task(u) for u in vertex.upstream])
    return dag


def _task(vertex: Vertex, graph: Graph, behaviour: dict[str, NodeBehaviour], dag: Any) -> Any:
    common: dict[str, Any] = {"task_id": vertex.id, "trigger_rule": vertex.trigger_rule}
    loops = {loop.items_from: loop for loop in graph.iterations.values()}
    if vertex.role is Role.GATE:
        return compat.standard_operators("empty").EmptyOperator(**common)
    python = compat.standard_operators("python")
    does = behaviour.get(vertex.id, NodeBehaviour([]))
    skipped = set(vertex.skips.get(does.outcome, ()))
    children = {other.id for other in graph.vertices if vertex.id in other.upstream} if skipped else set()
    operator = python.PythonOperator
    value: Any = None
    if vertex.id in loops:
        value = [[index] for index in range(len(behaviour[loops[vertex.id].id].instances))]
    elif skipped - children:
        operator, value = python.ShortCircuitOperator, False
    elif skipped:
        operator, value = python.BranchPythonOperator, sorted(children - skipped)

    def act(index: int = 0, ti: Any = None) -> Any:
        _act(vertex, graph, does, index, ti)
        return value

    common |= {"python_callable": act, "retries": vertex.retries, "retry_delay": timedelta(0)}
    if vertex.role is not Role.ITERATION:
        return operator(**common)
    if vertex.items_from and loops[vertex.items_from] is vertex:
        return operator.partial(**common).expand(op_args=dag.get_task(vertex.items_from).output)
    return operator.partial(**common).expand(op_args=[[index] for index in range(len(does.instances))])


def _act(vertex: Vertex, graph: Graph, does: NodeBehaviour, index: int, ti: Any) -> None:
    if vertex.role is Role.DISABLED:
        version_compat.skip_task("The task is disabled.")
    if vertex.role is Role.OUTCOME:
        condition = graph.mirrors.get(vertex.task_key or "")
        outcome = condition and ti.xcom_pull(task_ids=condition.id, key="outcome")
        if not outcome:
            version_compat.fail_task("The if/else has no outcome.")
        if outcome != vertex.outcome:
            version_compat.skip_task("The branch was not taken.")
    if not does.instances:
        return
    ending, _ = does.instances[index][ti.try_number - 1]
    if ending == FINAL:
        version_compat.fail_task("The scenario ends it.")
    if ending == FAILED:
        raise RuntimeError("The scenario fails it.")
    if vertex.role is Role.CONDITION:
        ti.xcom_push("outcome", does.outcome)
