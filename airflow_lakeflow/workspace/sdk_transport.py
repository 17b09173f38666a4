"""Requests through Databricks' SDK, for the commands that run outside Airflow."""

from collections.abc import Mapping
from typing import Any

from airflow_lakeflow.errors import InputError
from airflow_lakeflow.workspace.api_error import ApiError
from airflow_lakeflow.workspace.client import Client, Json

RETRY_SECONDS = 60
"""How long one request is retried. An export can be resumed, so it need not sit out a long outage."""


def sign_in(profile: str | None) -> Client:
    """A client for a profile of `~/.databrickscfg`, or for the SDK's usual variables."""
    return Client(lambda: _SdkTransport(profile), patient=False)


class _SdkTransport:
    """Uses the SDK for credentials and retries, and keeps responses raw so that no field is lost."""

    def __init__(self, profile: str | None) -> None:
        try:
            from databricks.sdk.core import ApiClient, Config
        except ImportError:
            message = "This command needs Databricks' SDK. Install it with `pip install databricks-sdk`."
            raise InputError.of("no-sdk", message) from None
        try:
            config = Config(profile=profile, retry_timeout_seconds=RETRY_SECONDS)
        except (ValueError, OSError) as error:
            message = f"{error}\nName a --profile, or set DATABRICKS_HOST and its credentials."
            raise InputError.of("no-credentials", message.replace("\n", " ")) from None
        self._client = ApiClient(config)
        self.url: str = config.host
        self.extra: Json = {}
        workspace_id = getattr(config, "workspace_id", None)
        self._headers = {"X-Databricks-Workspace-Id": str(workspace_id)} if workspace_id else {}

    def send(self, method: str, path: str, payload: Mapping[str, Any]) -> Json:
        from databricks.sdk.errors import BadRequest, NotFound, PermissionDenied

        query, body = (dict(payload), None) if method == "GET" else (None, dict(payload))
        try:
            answer = self._client.do(
                method, f"/api/{path}", query=query, body=body, headers=dict(self._headers)
            )
        except (OSError, ValueError) as error:
            # The SDK's errors keep no status, and end in a dump of the request and the configuration.
            kinds = {400: BadRequest, 403: PermissionDenied, 404: NotFound}
            status = next((status for status, kind in kinds.items() if isinstance(error, kind)), None)
            message = str(error.__cause__ or error).partition("\n")[0].partition(". Config: ")[0][:300]
            raise ApiError(f"{method} {path}", status, "", message) from None
        if not isinstance(answer, dict):
            raise ApiError(f"{method} {path}", None, "", "The answer is not an object.")
        return answer
