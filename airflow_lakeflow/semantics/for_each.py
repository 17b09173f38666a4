"""For each tasks. Source: https://docs.databricks.com/aws/en/jobs/tasks/for-each."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from airflow_lakeflow.semantics.references.scope import Scope
from airflow_lakeflow.semantics.references.values import MAX_VALUE_BYTES, TaskError
from airflow_lakeflow.semantics.states import State
from airflow_lakeflow.wording import count

MAX_WRITTEN_INPUTS = 5000


def concurrency(for_each: Mapping[str, Any]) -> int:
    """How many iterations run at once."""
    return int(for_each.get("concurrency") or 1)


def parse_inputs(text: str) -> list[Any]:
    """The items in resolved `inputs`. Raises `TaskError` unless it is a JSON array within the limit."""
    if len(text.encode()) > MAX_VALUE_BYTES:
        raise TaskError(f"The inputs are longer than {MAX_VALUE_BYTES:,} bytes.")
    try:
        items = json.loads(text)
    except (ValueError, RecursionError):
        items = None
    if not isinstance(items, list):
        raise TaskError(f"The inputs are not a JSON array: {text[:200]!r}.")
    return items


def resolve_inputs(for_each: Mapping[str, Any], scope: Scope) -> list[Any]:
    """The items that a `for_each_task` runs over."""
    return parse_inputs(scope.render(for_each["inputs"]))


def loop_result(iterations: Sequence[State]) -> tuple[State, str]:
    """The loop's state and message. One unsuccessful iteration fails it; with no iterations it succeeds."""
    total = count(len(iterations), "iteration")
    failed = sum(state is not State.SUCCESS for state in iterations)
    return (State.FAILED, f"{failed:,} of {total} failed.") if failed else (State.SUCCESS, f"{total}.")


def gathered_values(iterations: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """The nested task's values as later tasks see them: a list in input order, with None for gaps."""
    names = dict.fromkeys(name for values in iterations for name in values)
    return {name: [values.get(name) for values in iterations] for name in names}
