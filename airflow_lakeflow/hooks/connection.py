"""A workspace's client by way of an Airflow connection."""

from airflow_lakeflow.workspace.client import Client, Transport


def connect(conn_id: str, *, patient: bool = True) -> Client:
    """A client for a connection of type `databricks`. It imports the provider only at first use."""

    def transport() -> Transport:
        from airflow_lakeflow.hooks.databricks import SingleRequestHook

        return SingleRequestHook(conn_id)

    return Client(transport, conn_id, patient=patient)
