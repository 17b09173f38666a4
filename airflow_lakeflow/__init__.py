"""Databricks Lakeflow Jobs as Airflow DAGs that behave the same, and a local Lakeflow to check it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from airflow_lakeflow.version import __version__ as __version__

if TYPE_CHECKING:
    from airflow_lakeflow.dags.dag import LakeflowDag as LakeflowDag
    from airflow_lakeflow.dags.folder import lakeflow_dags as lakeflow_dags
    from airflow_lakeflow.dags.task_group import LakeflowTaskGroup as LakeflowTaskGroup
    from airflow_lakeflow.engine.local.runner import run_locally as run_locally
    from airflow_lakeflow.engine.simulation import simulate as simulate
    from airflow_lakeflow.equivalence.api import compare as compare
    from airflow_lakeflow.operators.local import LakeflowLocalOperator as LakeflowLocalOperator
    from airflow_lakeflow.operators.run_now import LakeflowRunNowOperator as LakeflowRunNowOperator
    from airflow_lakeflow.operators.task import LakeflowTaskOperator as LakeflowTaskOperator
    from airflow_lakeflow.spec.loading import load_jobs as load_jobs
    from airflow_lakeflow.spec.model import Job as Job

# Imported on first use: Airflow imports this package while it is still starting, and for every DAG file.
_EXPORTS = {
    "Job": "spec.model",
    "LakeflowDag": "dags.dag",
    "LakeflowLocalOperator": "operators.local",
    "LakeflowRunNowOperator": "operators.run_now",
    "LakeflowTaskGroup": "dags.task_group",
    "LakeflowTaskOperator": "operators.task",
    "compare": "equivalence.api",
    "lakeflow_dags": "dags.folder",
    "load_jobs": "spec.loading",
    "run_locally": "engine.local.runner",
    "simulate": "engine.simulation",
}


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)
