"""The operators, as the runtime sees them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from airflow_lakeflow.contract import JobFields

Instance = tuple[str, int]
"""A task id and a map index."""


class Node(Protocol):
    """Any of our operators that runs on a worker."""

    task_key: str
    stop: Callable[[], None] | None
    # These are Airflow's own.
    task_id: Any
    retries: Any
    execution_timeout: Any
    max_active_tis_per_dagrun: Any

    @property
    def job(self) -> JobFields: ...
    @property
    def log(self) -> Any: ...
    @property
    def defer(self) -> Any: ...
    @property
    def render_template(self) -> Any: ...


class TaskNode(Node, Protocol):
    """A `LakeflowTaskOperator`, which describes these."""

    settings: Mapping[str, Any]
    max_retries: int
    position: int | None
    local_file: str | None
    child: Mapping[str, Any] | None
    publishes: Sequence[str]
    publishes_output: bool
    reads: Mapping[str, Sequence[str]]
    check_code: bool
    shared_libraries: Sequence[Mapping[str, Any]]


def argument(operator: Any, name: str) -> Any:
    """An operator's argument or class attribute, whether the operator is mapped or not."""
    if mapped := getattr(operator, "partial_kwargs", None):
        return mapped.get(name, getattr(operator.operator_class, name, None))
    return getattr(operator, name, None)
