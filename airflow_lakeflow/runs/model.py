"""The record of a job run, whether simulated, run locally, or read from a workspace."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from airflow_lakeflow.runs.result import Result
from airflow_lakeflow.semantics.references.scope import Iteration, Trigger
from airflow_lakeflow.semantics.states import FAILURES, NEVER_RAN, State


@dataclass(slots=True)
class TaskRun:
    """One attempt at a task or an iteration. A task that never ran has one too, with no duration."""

    task_key: str
    run_id: int
    attempt_number: int
    settings: Mapping[str, Any]
    """The task as written."""
    start_time: float
    end_time: float | None = None
    result: Result | None = None
    """None while the attempt is going."""
    resolved: Mapping[str, Any] | None = None
    """The task's body with references resolved and job parameters pushed down."""
    reason: str = ""
    """Why the task ran or did not."""
    because: str | None = None
    """The dependency that settled it. Following these leads to `cause`."""
    cause: str | None = None
    """The task that failed first, for a task that a failure stopped or set off."""
    repair: int = 0
    iteration: Iteration | None = None
    iterations: list[TaskRun] = field(default_factory=list)
    child: Run | None = None
    phases: Mapping[str, float] = field(default_factory=dict)
    """Seconds spent in `queue`, `setup`, `execution` and `cleanup`, where a workspace reported them."""

    @property
    def state(self) -> State | None:
        """The result state, or None while the attempt is going."""
        return self.result.state if self.result else None

    @property
    def ran(self) -> bool:
        """Whether this was a real attempt."""
        return self.state not in NEVER_RAN

    @property
    def seconds(self) -> float:
        """How long the attempt took, or 0 while it is going."""
        return 0 if self.end_time is None else self.end_time - self.start_time

    def iteration_attempts(self) -> dict[int, list[TaskRun]]:
        """The attempts at each item of a for each, by its position, in input order."""
        by_position: dict[int, list[TaskRun]] = {}
        for attempt in self.iterations:
            by_position.setdefault(attempt.iteration.position if attempt.iteration else 0, []).append(attempt)
        return dict(sorted(by_position.items()))

    def last_iterations(self) -> list[TaskRun]:
        """The last attempt at each item of a for each, in input order."""
        return [attempts[-1] for attempts in self.iteration_attempts().values()]


@dataclass(slots=True)
class Run:
    """One run of a job, with all its attempts and repairs."""

    job_key: str
    name: str
    job_id: int
    run_id: int
    start_time: float
    trigger: Trigger
    kind: str = "simulated"
    """`simulated`, `local` or `recorded`."""
    end_time: float | None = None
    state: State | None = None
    """None while the run is going."""
    message: str = ""
    code: str | None = None
    """The termination code that a workspace gave."""
    defaults: dict[str, str] = field(default_factory=dict)
    """The job's parameters as written."""
    overrides: dict[str, str] = field(default_factory=dict)
    """The parameters that this run was given."""
    only: tuple[str, ...] = ()
    attempts: dict[str, list[TaskRun]] = field(default_factory=dict)
    """For each task that has been reached, its attempts in order."""
    repairs: list[float] = field(default_factory=list)
    """When each repair started."""
    notes: list[str] = field(default_factory=list)
    queued: float = 0
    """Seconds spent in the queue."""

    def __getitem__(self, task_key: str) -> TaskRun:
        """The last attempt at a task."""
        return self.attempts[task_key][-1]

    def __iter__(self) -> Iterator[TaskRun]:
        """The last attempt at each task."""
        return (attempts[-1] for attempts in self.attempts.values())

    @property
    def states(self) -> dict[str, State]:
        """The state of each task whose last attempt has ended."""
        return {task.task_key: task.state for task in self if task.state}

    @property
    def seconds(self) -> float:
        """How long the run took, repairs and the time between them included, or 0 while the run is going."""
        return 0 if self.end_time is None else self.end_time - self.start_time

    @property
    def failures(self) -> list[TaskRun]:
        """The tasks that ran and did not succeed, earliest first."""
        failed = (task for task in self if task.state in FAILURES and task.ran)
        return sorted(failed, key=lambda task: task.end_time or 0)

    def executions(self, task_key: str) -> int:
        """How many real attempts a task had."""
        return sum(attempt.ran for attempt in self.attempts.get(task_key, ()))

    def to_api(self) -> dict[str, Any]:
        """The run shaped like `runs/get`. This is also the format of a saved run."""
        from airflow_lakeflow.runs.encode import run_to_api

        return run_to_api(self)

    @staticmethod
    def from_api(document: Mapping[str, Any]) -> Run:
        """Read a saved run or a workspace's `runs/get` response. Raises `InputError` for anything else."""
        from airflow_lakeflow.runs.decode import run_from_api

        return run_from_api(document)
