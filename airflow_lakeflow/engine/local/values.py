"""The task values that one attempt sets and reads."""

from collections.abc import Mapping
from typing import Any

from airflow_lakeflow.engine.bodies import Attempt
from airflow_lakeflow.semantics.references.values import MAX_VALUES_PER_RUN, TaskError, check_value


class AttemptValues:
    """Use on the event loop's thread only. Breaking a rule raises `TaskError`."""

    def __init__(self, attempt: Attempt, in_run: set[tuple[str, str]]) -> None:
        """`in_run` holds the (task key, name) of every value in the job run, and is added to."""
        self._attempt, self._in_run = attempt, in_run
        self._read: dict[str, Mapping[str, Any]] = {}
        self.own: dict[str, Any] = {}

    def set(self, name: str, value: Any) -> None:
        """Set one value on the attempt."""
        check_value(name, value)
        entry = (self._attempt.task_key, name)
        if entry not in self._in_run and len(self._in_run) >= MAX_VALUES_PER_RUN:
            raise TaskError(f"Task value {name!r} is one too many: a run holds {MAX_VALUES_PER_RUN}.")
        self._in_run.add(entry)
        self.own[name] = value

    def of(self, task_key: str) -> Mapping[str, Any]:
        """The values of a task, asked for once."""
        if task_key == self._attempt.task_key:
            return self.own
        if task_key not in self._read:
            values = self._attempt.values_of(task_key)
            if not values and task_key not in self._attempt.upstream():
                raise TaskError(f"No task {task_key!r} runs before this one. Check the key and depends_on.")
            self._read[task_key] = values
        return self._read[task_key]
