"""The private parts of the Databricks provider that `hooks/databricks.py` leans on."""

import json
import socket
from threading import Thread

import pytest
from airflow.providers.databricks.hooks.databricks_base import BaseDatabricksHook

from airflow_lakeflow.errors import LakeflowError
from airflow_lakeflow.hooks.connection import connect
from airflow_lakeflow.hooks.databricks import SingleRequestHook
from airflow_lakeflow.testing.standin import StandIn
from airflow_lakeflow.workspace.api_error import ApiError

pytestmark = pytest.mark.versions
CONNECTION = "AIRFLOW_CONN_DATABRICKS_DEFAULT"


@pytest.fixture
def standin(monkeypatch):
    with StandIn() as running:
        monkeypatch.setenv(CONNECTION, running.environment()[CONNECTION])
        yield running


def change_connection(monkeypatch, standin, **fields):
    monkeypatch.setenv(CONNECTION, json.dumps(json.loads(standin.environment()[CONNECTION]) | fields))


def list_jobs():
    return connect("databricks_default").request("GET", "2.2/jobs/list")


@pytest.mark.parametrize("name", ["_endpoint_url", "_get_token"])
def test_the_provider_still_calls_each_override(standin, monkeypatch, name):
    calls, override = [], getattr(SingleRequestHook, name)
    monkeypatch.setattr(SingleRequestHook, name, lambda *a, **k: calls.append(name) or override(*a, **k))
    assert list_jobs() == {}
    assert calls, f"The provider no longer calls {name}, so overriding it does nothing."


def test_the_provider_still_follows_retry_args(standin):
    standin.fault(status=429, retry_after=7, times=5)
    with pytest.raises(ApiError) as throttled:
        list_jobs()
    assert (throttled.value.retry_after, len(standin.requests)) == (7, 1), "The provider retries by itself."


def test_a_failed_request_for_an_oauth_token_keeps_its_status(standin, monkeypatch):
    # The provider would ask port 443. Under /api, the stand-in refuses all but its own token.
    token_url = f"{standin.url}/api/2.0/token"
    monkeypatch.setattr(BaseDatabricksHook, "_get_oidc_token_service_url", lambda _: token_url)
    change_connection(monkeypatch, standin, login="made-up", extra={"service_principal_oauth": True})
    with pytest.raises(ApiError) as refusal:
        list_jobs()
    assert (refusal.value.status, refusal.value.transient) == (401, False)


@pytest.mark.parametrize("name", ["_do_api_call", "_endpoint_url", "_get_token"])
def test_a_private_method_that_is_gone_fails_with_a_message(standin, monkeypatch, name):
    monkeypatch.delattr(BaseDatabricksHook, name)
    with pytest.raises(LakeflowError, match=rf"no {name}.*\[provider-changed\]"):
        connect("databricks_default").start_run("2.2/jobs/run-now", {"job_id": 1, "idempotency_token": "t"})
    assert standin.requests == []


@pytest.mark.parametrize("name", ["_do_api_call", "_endpoint_url", "_get_token"])
def test_a_private_method_with_other_arguments_fails_with_a_message(standin, monkeypatch, name):
    monkeypatch.setattr(BaseDatabricksHook, name, lambda self: None)
    with pytest.raises(LakeflowError, match=r"TypeError.*\[provider-changed\]"):
        connect("databricks_default").call("GET", "2.2/jobs/list")


@pytest.mark.parametrize(("reply", "transient"), [(b"", True), (b"HTTP/1.1 400 Bad Request\r\n\r\n", False)])
def test_a_tls_failure_may_pass_only_if_the_server_hung_up(standin, monkeypatch, reply, transient):
    def answer():
        with server.accept()[0] as peer:
            peer.recv(65_536)
            peer.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as server:
        Thread(target=answer, daemon=True).start()
        change_connection(monkeypatch, standin, schema="https", port=server.getsockname()[1])
        with pytest.raises(ApiError, match="SSLError") as failure:
            list_jobs()
    assert failure.value.transient is transient
