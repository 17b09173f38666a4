"""The last task of `mode="mirror"`. It stands above the other operators because it replays the run."""

from functools import partial
from typing import Any

from airflow_lakeflow.operators.base import QuickEdges
from airflow_lakeflow.operators.end import LakeflowEndOperator


class LakeflowMirrorEndOperator(LakeflowEndOperator):
    """Ends as Lakeflow's run did, and logs whether `mode="tasks"` would have done the same."""

    @property
    def on_failure_fail_dagrun(self) -> bool:
        """Has Airflow leave the watchers out of the result, as the saved job may have other leaves by now.

        They must count where other tasks can keep the DAG run going, for one can then fail after this task.
        """
        return not self.job.param_prefix and all(isinstance(task, QuickEdges) for task in self.dag.tasks)

    @on_failure_fail_dagrun.setter
    def on_failure_fail_dagrun(self, value: bool) -> None:
        """The DAG's tasks decide, whatever is set."""

    def execute(self, context: Any) -> None:
        """Judge the run."""
        from airflow_lakeflow.equivalence.replay.audit import audit
        from airflow_lakeflow.runtime.ending import end_job
        from airflow_lakeflow.runtime.mirror.ending import judge_mirror

        end_job(self, context, partial(judge_mirror, audit))
