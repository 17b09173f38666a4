"""The last task of `mode="mirror"`. It stands above the other operators because it replays the run."""

from functools import partial
from typing import Any

from airflow_lakeflow.operators.end import LakeflowEndOperator


class LakeflowMirrorEndOperator(LakeflowEndOperator):
    """Ends as Lakeflow's run did, and logs whether `mode="tasks"` would have done the same."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # Airflow then leaves the DAG's own leaves out of the result. The saved job may have others by now.
        # In a task group they must count, as a watcher can be cleared after this task while the run goes on.
        self.on_failure_fail_dagrun = not self.job.param_prefix

    def execute(self, context: Any) -> None:
        """Judge the run."""
        from airflow_lakeflow.equivalence.replay.audit import audit
        from airflow_lakeflow.runtime.ending import end_job
        from airflow_lakeflow.runtime.mirror.ending import judge_mirror

        end_job(self, context, partial(judge_mirror, audit))
