"""Which tasks take part in a run: disabled tasks, partial runs and repairs.

Source: https://docs.databricks.com/aws/en/jobs/disabled-tasks and the Jobs API's `only` and `runs/repair`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from airflow_lakeflow.errors import InputError
from airflow_lakeflow.graphs import closure
from airflow_lakeflow.semantics.states import RunIf
from airflow_lakeflow.wording import suggest

if TYPE_CHECKING:
    from airflow_lakeflow.spec.model import Dependency, Job, Task

MAX_JOB_NESTING = 3
"""How many Run Job tasks may stand between a run and the run that started it all."""


class Selection(NamedTuple):
    """The tasks that end DISABLED before the run starts."""

    left_out: frozenset[str]
    """Not chosen by `only`. Their edges are dropped from the test, though later tasks still wait."""
    disabled: frozenset[str]
    """Disabled in the job, or by a disabled dependency."""

    def skips(self, key: str) -> bool:
        """Whether the task ends DISABLED."""
        return key in self.left_out or key in self.disabled

    def edges(self, task: Task) -> Sequence[Dependency]:
        """The dependencies that `run_if` tests. A disabled one matters only to ALL_DONE, which then runs."""
        dropped = self.left_out.__contains__ if task.run_if is RunIf.ALL_DONE else self.skips
        return [edge for edge in task.depends_on if not dropped(edge.task_key)]


def select(job: Job, only: Sequence[str] = ()) -> Selection:
    """Work out what a run skips. `only` entries are `k`, `+k` (ancestors too), `k+` or `+k+`."""
    named = {entry.strip("+") for entry in only}
    require_tasks(job, named)
    chosen = ancestors(job, (entry.strip("+") for entry in only if entry.startswith("+")))
    chosen |= named | descendants(job, (entry.strip("+") for entry in only if entry.endswith("+")))
    left_out = frozenset(job.by_key.keys() - chosen if only else ())
    disabled: set[str] = set()
    for task in job.ordered:
        if task.task_key in left_out or task.task_key in named:
            continue
        parents = [edge.task_key in disabled for edge in task.depends_on if edge.task_key not in left_out]
        if task.disabled or (any(parents) and _disabled_by(task.run_if, all(parents))):
            disabled.add(task.task_key)
    return Selection(left_out, frozenset(disabled))


def _disabled_by(run_if: RunIf, all_parents_disabled: bool) -> bool:
    if run_if in (RunIf.ALL_SUCCESS, RunIf.ALL_FAILED):
        return True
    return all_parents_disabled and run_if is not RunIf.ALL_DONE


def require_tasks(job: Job, keys: Iterable[str]) -> None:
    """Raise `InputError` if a key names no top-level task."""
    for key in sorted(set(keys) - job.by_key.keys()):
        raise InputError.of("unknown-task", f"Job {job.key!r} has no task {key!r}.{suggest(key, job.by_key)}")


def require_parameters(job: Job, names: Iterable[str]) -> None:
    """Raise `InputError` if a name is not one of the job's parameters."""
    for name in sorted(set(names) - job.parameters.keys()):
        message = f"Job {job.key!r} has no parameter {name!r}.{suggest(name, job.parameters)}"
        raise InputError.of("unknown-parameter", message)


def ancestors(job: Job, keys: Iterable[str]) -> set[str]:
    """The tasks and everything they depend on."""
    return closure(keys, lambda key: (edge.task_key for edge in job.by_key[key].depends_on))


def descendants(job: Job, keys: Iterable[str]) -> set[str]:
    """The tasks and everything that depends on them."""
    return closure(keys, job.dependents.__getitem__)
