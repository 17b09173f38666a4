"""A task that is disabled, or left out of a partial run."""

from typing import Any

from airflow_lakeflow.contract import Role
from airflow_lakeflow.operators.base import LakeflowStepOperator
from airflow_lakeflow.version_compat import skip_task


class LakeflowDisabledOperator(LakeflowStepOperator):
    """Always ends skipped. It keeps the task's place, so later tasks still wait for earlier ones."""

    role = Role.DISABLED
    kind = "disabled"

    def execute(self, context: Any) -> None:
        """Skip."""
        skip_task("The task is disabled.")
