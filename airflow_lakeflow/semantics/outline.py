"""What the rules need to know of a job. `spec.model.Job` and `Task` have this shape."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from airflow_lakeflow.semantics.states import RunIf


class Dependency(NamedTuple):
    """One `depends_on` edge. `outcome` is "true" or "false" when the parent is an if/else task."""

    task_key: str
    outcome: str | None = None


class TaskOutline(Protocol):
    """When a task runs."""

    @property
    def task_key(self) -> str: ...
    @property
    def depends_on(self) -> Sequence[Dependency]: ...
    @property
    def run_if(self) -> RunIf: ...
    @property
    def disabled(self) -> bool: ...
    @property
    def is_condition(self) -> bool: ...


class JobOutline(Protocol):
    """A job's parameters and its graph of top-level tasks."""

    @property
    def key(self) -> str: ...
    @property
    def parameters(self) -> Mapping[str, str]: ...
    @property
    def by_key(self) -> Mapping[str, TaskOutline]: ...
    @property
    def ordered(self) -> Sequence[TaskOutline]: ...
    @property
    def dependents(self) -> Mapping[str, Sequence[str]]: ...
