"""A set of faults as a scenario that `simulate` and the operators follow to the same end."""

from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Any

from airflow_lakeflow.equivalence.model.faults import Mishap, TaskFault
from airflow_lakeflow.equivalence.model.lakeflow_side import Flow
from airflow_lakeflow.semantics.for_each import parse_inputs
from airflow_lakeflow.semantics.references.syntax import find_references
from airflow_lakeflow.semantics.references.values import TaskError
from airflow_lakeflow.spec.model import Task

MAX_ATTEMPTS = 100
"""Real Airflow is not asked to try a task more often than this."""

_SLOW_SECONDS = 10
_FILLER = 1


class ScenarioWriter:
    """Writes the scenarios of one job."""

    def __init__(self, flow: Flow) -> None:
        self._flow, self._job = flow, flow.job

    def write(
        self, faults: Collection[TaskFault], slow: Iterable[str] = (), ending: tuple[str, str] | None = None
    ) -> dict[str, Any]:
        """A scenario's data.

        :param slow: the tasks that finish last.
        :param ending: a task, and how each of its attempts ends.
        """
        tasks = dict(self._fault_free)

        def amend(key: str, **fields: Any) -> None:
            tasks[key] = {**tasks.get(key, {}), **fields}

        for key, mishap in faults:
            # A cancel fails a task without the retries, which may be endless.
            failure = "failed" if self._flow.policies[key].retries < MAX_ATTEMPTS else "canceled"
            attempts = [ending[1] if ending and ending[0] == key else failure]
            if mishap is Mishap.FAILS:
                amend(key, attempts=attempts)
            elif mishap is Mishap.FALSE:
                amend(key, outcome="false")
            elif mishap is Mishap.EMPTY:
                amend(key, inputs=[])
            elif TaskFault(key, Mishap.EMPTY) not in faults:
                amend(
                    key, inputs=self._items(self._job.by_key[key]), iterations={"0": {"attempts": attempts}}
                )
        for key in slow:
            amend(key, seconds=min(_SLOW_SECONDS, self._flow.policies[key].timeout or _SLOW_SECONDS))
        parameters = {"parameters": self._parameters} if self._parameters else {}
        return {**parameters, "tasks": tasks}

    @cached_property
    def _parameters(self) -> dict[str, str]:
        """Made-up values for the defaults that only a backfill can resolve."""
        return {
            name: str(_FILLER)
            for name, default in self._job.parameters.items()
            if any(reference.path[0] == "backfill" for reference in find_references(default))
        }

    @cached_property
    def _fault_free(self) -> dict[str, dict[str, Any]]:
        """What it takes for every task to succeed: a reference to a value that nobody set fails a task."""
        tasks: dict[str, dict[str, Any]] = {}
        for task in self._job.tasks:
            if task.is_condition:
                tasks[task.task_key] = {"outcome": "true"}
            elif task.nested:
                tasks[task.task_key] = {"inputs": self._items(task)}
        working = [task for task in self._job.all_tasks() if not task.is_condition and not task.nested]
        for task in working:
            if task.child:
                tasks.setdefault(task.task_key, {})["seconds"] = 1  # Stands in for the child job.
        for reference in find_references([task.settings for task in working]):
            match reference.path:
                case ("tasks", key, "values", name):
                    tasks.setdefault(key, {}).setdefault("values", {})[name] = _FILLER
                case ("tasks", key, "output", "rows" | "first_row", *column):
                    output = tasks.setdefault(key, {}).setdefault("output", {})
                    output.setdefault("rows", [{}])[0].update(dict.fromkeys(column or ["value"], _FILLER))
                case ("tasks", key, "output", name):
                    tasks.setdefault(key, {}).setdefault("output", {})[name] = str(_FILLER)
        return tasks

    def _items(self, loop: Task) -> list[Any]:
        """Two items for a for each: its own if it lists that many, else ones with the fields it reads."""
        try:
            written = parse_inputs(loop.body["inputs"])[:2]
        except TaskError:
            written = []
        if len(written) == 2:
            return written
        references = find_references(loop.body["task"])
        fields = {each.path[1]: _FILLER for each in references if each.path[0] == "input" and each.path[1:]}
        return [fields or 1, dict(fields) or 2]
