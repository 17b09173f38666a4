"""A workspace's client by way of an Airflow connection."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from airflow_lakeflow.workspace.api_error import ApiError
from airflow_lakeflow.workspace.client import Client, Json, Transport


def connect(conn_id: str, *, patient: bool = True) -> Client:
    """A client for a connection of type `databricks`. Unless `patient`, it sits out no outage."""
    return Client(_Connection(conn_id), conn_id, patient=patient)


class _Connection:
    """Imports the provider and reads the connection at first use, so that parsing a DAG does neither."""

    def __init__(self, conn_id: str) -> None:
        self._conn_id = conn_id

    @cached_property
    def _hook(self) -> Transport:
        from airflow_lakeflow.hooks.databricks import SingleRequestHook

        return SingleRequestHook(self._conn_id)

    @property
    def url(self) -> str:
        return self._hook.url

    @property
    def extra(self) -> Mapping[str, Any]:
        return self._hook.extra

    def send(self, method: str, path: str, payload: Mapping[str, Any]) -> Json:
        try:
            return self._hook.send(method, path, payload)
        except ApiError as error:
            if error.status not in (401, 403):
                raise
        # The credentials may have been rotated since the connection was read.
        self.__dict__.pop("_hook", None)
        return self._hook.send(method, path, payload)
