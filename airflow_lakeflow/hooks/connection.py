"""A workspace's client by way of an Airflow connection."""

from typing import Any

from airflow_lakeflow.workspace.client import Client


def connect(conn_id: str, *, patient: bool = True) -> Client:
    """A client for a connection of type `databricks`. Unless `patient`, it sits out no outage."""

    def transport() -> Any:
        from airflow_lakeflow.hooks.databricks import Transport

        return Transport(conn_id)

    return Client(conn_id, transport, patient)
