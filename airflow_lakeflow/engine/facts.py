"""What references may ask about a finished task, in the engine and on a worker alike."""

from collections.abc import Mapping, Sequence
from typing import Any

from airflow_lakeflow.runs.result import Result
from airflow_lakeflow.semantics.for_each import gathered_values
from airflow_lakeflow.semantics.references.scope import TaskFacts
from airflow_lakeflow.semantics.task_types import NOTEBOOK


def task_facts(
    result: Result, run_id: int, executions: int, settings: Mapping[str, Any], items: Sequence[Result] = ()
) -> TaskFacts:
    """The facts of a task's last attempt. For a for each, `items` holds how each item ended, in order."""
    values = gathered_values([item.values for item in items]) if items else result.values
    path = settings.get(NOTEBOOK, {}).get("notebook_path", "")
    return TaskFacts(result.state, run_id, executions, result.error_code, path, values, result.output)
