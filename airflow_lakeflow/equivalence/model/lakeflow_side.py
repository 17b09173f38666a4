"""The Lakeflow side of a comparison: a job, with the choices that decide how it runs."""

from functools import cached_property
from typing import NamedTuple

from airflow_lakeflow.equivalence.model.batches import Batch
from airflow_lakeflow.equivalence.model.faults import Mishap, TaskFault
from airflow_lakeflow.semantics.job_result import job_result
from airflow_lakeflow.semantics.retries import RetryPolicy, retry_policy
from airflow_lakeflow.semantics.selection import select
from airflow_lakeflow.semantics.states import Reading, State
from airflow_lakeflow.semantics.sweep import Decisions, Sweep
from airflow_lakeflow.spec.model import Job
from airflow_lakeflow.translate.options import Options
from airflow_lakeflow.trigger_rules import RUNS, UPSTREAM_FAILED, VERDICTS


class Flow:
    """A job as it runs under a reading of Excluded, a selection of tasks and a retry setting."""

    def __init__(self, job: Job, options: Options) -> None:
        self.job, self.options = job, options
        self.reading = options.excluded or Reading.DOCUMENTED
        self.selection = select(job, options.only)
        self.conditions = [task.task_key for task in job.tasks if task.is_condition]

    @cached_property
    def policies(self) -> dict[str, RetryPolicy]:
        """The retries of each task's work. For a for each, that is one iteration."""
        added = self.options.serverless_retries
        return {task.task_key: retry_policy((task.nested or task).settings, added) for task in self.job.tasks}

    def sweep(self, batch: Batch) -> "LakeflowSweep":
        """What Lakeflow does in each scenario of a batch."""
        sweep, never = Sweep(self.selection, batch.everything), Decisions(0, batch.everything, 0)
        verdicts, failed, job_failed = {}, {}, 0
        for task in self.job.ordered:
            key, fails = task.task_key, batch.failing(task.task_key)
            decisions = never if self.selection.skips(key) else sweep.decide(task, self.reading)
            sweep.finish(task, decisions, fails, batch.having(TaskFault(key, Mishap.FALSE)))
            verdicts[key], failed[key] = dict(zip(VERDICTS, decisions, strict=True)), decisions.runs & fails
            if not self.job.dependents[key]:
                job_failed |= failed[key] | decisions.upstream_failed
        return LakeflowSweep(self, verdicts, failed, job_failed)


class LakeflowSweep(NamedTuple):
    """Sets of scenarios, one scenario per bit."""

    flow: Flow
    verdicts: dict[str, dict[str, int]]
    """For each task, where it runs and where it does not, under the names of Airflow's verdicts."""
    failed: dict[str, int]
    """For each task, where it runs and fails."""
    job_failed: int

    def state(self, key: str, scenario: int) -> State:
        """A task's state in the scenario with this bit."""
        if self.verdicts[key][RUNS] & scenario:
            return State.FAILED if self.failed[key] & scenario else State.SUCCESS
        if self.verdicts[key][UPSTREAM_FAILED] & scenario:
            return State.UPSTREAM_FAILED
        return State.DISABLED if self.flow.selection.skips(key) else State.EXCLUDED

    def result(self, scenario: int) -> State:
        """The job's result in the scenario with this bit."""
        return job_result({key: self.state(key, scenario) for key in self.verdicts}, self.flow.job.leaves)
