"""What Airflow's provider discovery reads."""

from typing import Any

from airflow_lakeflow.version import __version__


def get_provider_info() -> dict[str, Any]:
    """Describe this provider to Airflow."""
    return {
        "package-name": "airflow-lakeflow",
        "name": "Lakeflow",
        "description": "Databricks Lakeflow Jobs as Airflow DAGs that behave the same.",
        "versions": [__version__],
        "extra-links": ["airflow_lakeflow.operators.links.LakeflowRunLink"],
    }
