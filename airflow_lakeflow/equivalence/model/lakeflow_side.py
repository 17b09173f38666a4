"""The Lakeflow side of a comparison: a job, with the choices that decide how it runs."""

from collections.abc import Sequence
from typing import NamedTuple

from airflow_lakeflow.equivalence.model.batches import Batch
from airflow_lakeflow.equivalence.model.faults import Fault, Mishap
from airflow_lakeflow.equivalence.model.trigger_rules import RUNS, SKIPPED, UPSTREAM_FAILED
from airflow_lakeflow.semantics.job_result import job_result
from airflow_lakeflow.semantics.retries import RetryPolicy, retry_policy
from airflow_lakeflow.semantics.selection import select
from airflow_lakeflow.semantics.states import Reading, State
from airflow_lakeflow.semantics.sweep import Edges, decide_many
from airflow_lakeflow.spec.model import Dependency, Job
from airflow_lakeflow.translate.options import Options


class Flow:
    """A job as it runs under a reading of Excluded, a selection of tasks and a retry setting."""

    def __init__(self, job: Job, options: Options) -> None:
        self.job, self.options = job, options
        self.reading = options.excluded or Reading.DOCUMENTED
        self.selection = select(job, options.only)
        self.conditions = [task.task_key for task in job.tasks if task.is_condition]
        self._policies: dict[str, RetryPolicy] = {}

    def policy(self, key: str) -> RetryPolicy:
        """The retries of a task's work. For a for each, that is one iteration."""
        if key not in self._policies:
            task = self.job.by_key[key]
            self._policies[key] = retry_policy(
                (task.nested or task).settings, self.options.serverless_retries
            )
        return self._policies[key]

    def edges(self, key: str) -> Sequence[Dependency]:
        """The dependencies that a task's `run_if` tests."""
        return self.selection.edges(self.job.by_key[key])

    def sweep(self, batch: Batch) -> "LakeflowSweep":
        """What Lakeflow does in each scenario of a batch."""
        everything = batch.everything
        verdicts, failed = {}, {}
        ended: dict[tuple[str, str | None], Edges] = {}
        for task in self.job.ordered:
            key = task.task_key
            if self.selection.skips(key):
                verdicts[key], failed[key] = {RUNS: 0, SKIPPED: everything, UPSTREAM_FAILED: 0}, 0
                ended |= {(key, outcome): Edges(disabled=everything) for outcome in (None, "true", "false")}
                continue
            edges = Edges.union(ended[edge] for edge in self.edges(key))
            runs, excluded, stopped = decide_many(task.run_if, edges, self.reading, everything)
            verdicts[key] = {RUNS: runs, SKIPPED: excluded, UPSTREAM_FAILED: stopped}
            failed[key] = runs & batch.failing(key)
            succeeded, bad = runs ^ failed[key], failed[key] | stopped
            ended[key, None] = Edges(succeeded, bad, excluded)
            if task.is_condition:
                false = succeeded & batch.having(Fault(key, Mishap.FALSE))
                ended[key, "true"] = Edges(succeeded ^ false, bad, excluded | false)
                ended[key, "false"] = Edges(false, bad, excluded | (succeeded ^ false))
        leaves = Edges.union(ended[key, None] for key in self.job.leaves)
        return LakeflowSweep(self, verdicts, failed, leaves.failed)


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
