"""One HTTP request through the Databricks provider's hook, so that all its ways to authenticate work."""

import logging
from collections.abc import Mapping
from typing import Any

import requests
from airflow.providers.databricks.hooks.databricks_base import BaseDatabricksHook
from tenacity import stop_after_attempt

from airflow_lakeflow.errors import LakeflowError
from airflow_lakeflow.release import __version__
from airflow_lakeflow.workspace.api_error import NOT_FROM_THE_API, ApiError

_TIMEOUT_SECONDS = 60

# At debug level the provider logs whole payloads and Azure's token headers.
_QUIET = logging.getLogger(__name__)
_QUIET.setLevel(logging.WARNING)


class Transport(BaseDatabricksHook):
    """The provider's hook without its retries, which ignore `Retry-After`."""

    user_agent_value = f"airflow-lakeflow/{__version__}"  # The provider's own imports every provider's hook.

    def __init__(self, conn_id: str) -> None:
        once = {"stop": stop_after_attempt(1), "reraise": True}
        super().__init__(conn_id, timeout_seconds=_TIMEOUT_SECONDS, retry_args=once)

    @property
    def log(self) -> Any:
        """A logger that drops the provider's debug output."""
        return _QUIET

    @property
    def url(self) -> str:
        """The workspace's address."""
        if not self.host:
            message = f"The Airflow connection {self.databricks_conn_id!r} has no host."
            raise LakeflowError.of("bad-connection", message)
        return str(super()._endpoint_url("")).rstrip("/")  # type: ignore[no-untyped-call]

    def send(self, method: str, path: str, payload: Mapping[str, Any]) -> dict[str, Any]:
        """Make a request once. Raises `ApiError`."""
        if method == "GET":
            payload = {name: str(v).lower() if isinstance(v, bool) else v for name, v in payload.items()}
        try:
            answer: dict[str, Any] = self._do_api_call((method, path), dict(payload), wrap_http_errors=False)
        except Exception as error:
            # The provider wraps what goes wrong while it fetches an OAuth token.
            cause = error if isinstance(error, requests.RequestException) else error.__context__
            if isinstance(cause, requests.JSONDecodeError) and method != "GET" and not cause.doc.strip():
                return {}
            if isinstance(cause, requests.RequestException):
                raise _api_error(f"{method} {path}", cause) from None
            raise
        return answer

    def _endpoint_url(self, endpoint: str) -> str:
        # Older providers leave the prefix to the caller.
        return f"{self.url}/api/{endpoint.removeprefix('api/')}"

    def _get_token(self, raise_error: bool = False) -> str | None:
        # A pasted newline would otherwise raise an error that quotes the token.
        token = super()._get_token(raise_error)
        return token and token.strip()

    def _log_request_error(self, attempt_num: int, error: str) -> None:
        """The client reports these."""


def _api_error(request: str, error: requests.RequestException) -> ApiError:
    response = error.response
    if response is None:
        lasting = isinstance(error, requests.exceptions.SSLError | requests.exceptions.InvalidURL)
        code = "UNREACHABLE" if lasting and "EOF" not in str(error) else ""
        return ApiError(request, None, code, f"{type(error).__name__}: {error}")
    try:
        body = dict(response.json())
    except (TypeError, ValueError):
        body = {"error_code": NOT_FROM_THE_API} if response.status_code == 404 else {}
    wait = response.headers.get("Retry-After", "")
    message = str(body.get("message") or body.get("detail") or response.reason)
    code = str(body.get("error_code", ""))
    return ApiError(request, response.status_code, code, message, int(wait) if wait.isdecimal() else 0)
