"""What dynamic value references stand for in one run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from airflow_lakeflow.semantics.references.syntax import Reference, substitute
from airflow_lakeflow.semantics.references.time_parts import shifted, time_part
from airflow_lakeflow.semantics.references.values import TaskError, as_text, input_field_text, input_text
from airflow_lakeflow.semantics.states import State


class Trigger(NamedTuple):
    """What started a run."""

    time: datetime
    type: str = "one_time"
    details: Mapping[str, Any] = {}
    """The rest of `job.trigger`, nested as references spell it: `{"file_arrival": {"location": ...}}`."""
    backfill: datetime | None = None
    """The start of the interval that a backfill run covers."""


class TaskFacts(NamedTuple):
    """What other tasks can learn about a finished task."""

    state: State
    run_id: int = 0
    execution_count: int = 1
    error_code: str = ""
    notebook_path: str = ""
    values: Mapping[str, Any] = {}
    output: Mapping[str, Any] = {}
    """`rows`, `alert_state`, `catalog_name` and `schema_name`, where the task has them."""


class Iteration(NamedTuple):
    """One item of a for each."""

    position: int
    item: Any


class CurrentTask(NamedTuple):
    """The attempt whose settings are being resolved."""

    name: str
    run_id: int
    start_time: datetime
    execution_count: int = 1
    retry_count: int = 0
    notebook_path: str = ""
    iteration: Iteration | None = None


@dataclass(frozen=True)
class Scope:
    """The values of references in one job run. Those that may cost a request are functions."""

    job_id: int | str
    job_name: str
    run_id: int
    start_time: Callable[[], datetime]
    trigger: Trigger
    facts: Callable[[str], TaskFacts]
    repair_count: int = 0
    parameters: Mapping[str, str] = field(default_factory=dict)
    workspace: Callable[[str], str] = {"id": "0", "url": "http://localhost"}.__getitem__
    task: CurrentTask | None = None

    def render(self, value: Any) -> Any:
        """Replace the references in a string, list or mapping. Raises `TaskError` if one has no value."""
        return substitute(value, self.text)

    def text(self, reference: Reference) -> str:
        """One reference as text."""
        return as_text(self.value(reference))

    def value(self, reference: Reference) -> Any:
        """One reference, keeping the type of a task value."""
        if problem := reference.problem:
            raise TaskError(problem)
        namespace, *path = reference.path
        try:
            if namespace == "job":
                return self._job(path, reference.shift)
            if namespace == "tasks":
                return self._other_task(path[0], path[1:])
            if namespace == "workspace":
                return self.workspace(path[0])
            if namespace == "backfill":
                return time_part(_needed(self.trigger.backfill, "this run is not a backfill"), path[0])
            return _current_task(_needed(self.task, "it belongs to a task"), namespace, path)
        except (TaskError, OverflowError, ValueError) as error:
            raise TaskError(f"{reference.text} has no value: {error}.") from None

    def _job(self, path: list[str], shift: tuple[int, str] | None) -> Any:
        match path:
            case ["parameters", name]:
                return _needed(self.parameters.get(name), f"the job has no parameter {name!r}")
            case ["start_time", part] | ["trigger", "time", part]:
                time = self.start_time() if path[0] == "start_time" else self.trigger.time
                return time_part(shifted(time.astimezone(UTC), *shift) if shift else time, part)
            case ["trigger", "type"]:
                return self.trigger.type
            case ["trigger", *rest]:
                return _trigger_detail(self.trigger.details, rest)
        identity = {"id": self.job_id, "name": self.job_name, "run_id": self.run_id}
        return identity.get(path[0], self.repair_count)

    def _other_task(self, key: str, path: list[str]) -> Any:
        facts = self.facts(key)
        match path:
            case ["result_state"]:
                return facts.state.lower()
            case ["values", name]:
                if name not in facts.values:
                    raise TaskError(f"{key} ended {facts.state} without setting {name!r}")
                return facts.values[name]
            case ["output", *rest]:
                return _output(key, facts.output, rest)
        return getattr(facts, path[0])


def _needed(value: Any, otherwise: str) -> Any:
    if value is None:
        raise TaskError(otherwise)
    return value


def _current_task(task: CurrentTask, namespace: str, path: list[str]) -> Any:
    if namespace == "task":
        return getattr(task, path[0])
    if namespace == "task_retry_count":
        return task.retry_count
    if namespace != "input":
        return time_part(task.start_time, "iso_date" if namespace == "start_date" else "timestamp_ms")
    item = _needed(task.iteration, "the task is not inside a for each").item
    if not path:
        return input_text(item)
    if not isinstance(item, Mapping) or path[0] not in item:
        raise TaskError(f"the item {input_text(item)} has no field {path[0]!r}")
    return input_field_text(item[path[0]])


def _output(key: str, output: Mapping[str, Any], path: list[str]) -> Any:
    if path[0] != "first_row":
        return _needed(output.get(path[0]), f"{key} has no output {path[0]!r}")
    row = _needed(next(iter(output.get("rows", ())), None), f"{key} returned no rows")
    return _needed(row.get(path[1]), f"{key} returned no column {path[1]!r}") if path[1:] else row


def _trigger_detail(details: Mapping[str, Any], path: list[str]) -> Any:
    kind, *rest = path
    found: Any = details.get(kind, {})
    if kind == "table_update" and rest[0] in ("version", "commit_timestamp") and rest[0] not in found:
        # The table may be left out when only one is watched.
        found = next((table for table in found.values() if isinstance(table, Mapping)), {})
    for segment in rest:
        found = found.get(segment) if isinstance(found, Mapping) else None
    if found is not None:
        return found
    # Documented for completed_jobs on a manual run, and assumed for the others: they are empty.
    return [] if rest[-1] in ("completed_jobs", "updated_tables", "updates") else ""
