"""What all the operators of one job share."""

from typing import Any, Self

from airflow_lakeflow.contract import JobFields
from airflow_lakeflow.version_compat import Param


class JobConfig(JobFields):
    """A job's shared configuration, as a DAG holds it. `JobFields` lists the arguments."""

    @property
    def params(self) -> dict[str, Any]:
        """The job parameters as the DAG's `params`."""
        hint = "A Lakeflow reference, filled in when the run starts. Type a value to override it."
        return {
            self.param_prefix + name: Param(default, description=hint) if "{{" in default else default
            for name, default in self.parameters.items()
        }

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # Operators find the other tasks of their job by this object's identity, and Airflow copies them.
        return self

    def __repr__(self) -> str:
        # Airflow serializes a mapped task's arguments by this, and a changing address would version the DAG.
        return f"JobConfig(key={self.key!r})"
