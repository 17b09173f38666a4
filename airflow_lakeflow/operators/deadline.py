"""The job's timeout, for a job that starts later than its DAG run."""

from typing import Any

from airflow_lakeflow.operators.base import LakeflowStepOperator


class LakeflowStartOperator(LakeflowStepOperator):
    """Records when a job starts, for one that starts later than its DAG run."""

    def execute(self, context: Any) -> None:
        """Record the time."""
        from airflow_lakeflow.runtime.steps import record_start

        record_start(self, context)


class LakeflowDeadlineOperator(LakeflowStepOperator):
    """Fails if the job's timeout has passed. Only DAG files without a `LakeflowEndOperator` hold one."""

    def execute(self, context: Any) -> None:
        """Check the time."""
        from airflow_lakeflow.runtime.steps import check_deadline

        check_deadline(self, context)
