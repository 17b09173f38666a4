"""The private parts of the Databricks provider that `hooks/databricks.py` leans on."""

import json
import os
import socket
from threading import Thread
from types import SimpleNamespace

import pytest
import requests
from airflow.providers.databricks.hooks.databricks_base import BaseDatabricksHook
from requests.adapters import HTTPAdapter

from airflow_lakeflow.errors import LakeflowError
from airflow_lakeflow.hooks import pool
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


@pytest.mark.parametrize(
    "fields",
    [{}, {"login": "made-up"}, {"extra": {"azure_resource_id": "/made/up"}}],
    ids=["token", "basic", "azure"],
)
@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_request_is_the_one_that_the_provider_would_send(standin, monkeypatch, fields, method):
    def send(adapter, request, **options):
        sent.append((request.url, request.body, dict(request.headers), options["proxies"].get("http")))
        raise NotImplementedError

    sent = []
    monkeypatch.setattr(HTTPAdapter, "send", send)
    monkeypatch.setattr(BaseDatabricksHook, "_get_aad_token", lambda *_: "made-up")
    extra = fields.get("extra", {}) | {"proxies": {"http": standin.url}}
    change_connection(monkeypatch, standin, **fields | {"extra": extra})
    hook = SingleRequestHook("databricks_default")
    with pytest.raises(NotImplementedError):
        hook.send(method, "2.2/jobs/list", {"limit": 1})
    with pytest.raises(NotImplementedError):
        hook._do_api_call((method, "2.2/jobs/list"), {"limit": 1})
    assert sent[0] == sent[1]


def test_clients_share_one_socket_but_a_forked_child_does_not(standin):
    list_jobs()
    [kept] = standin._server.connections
    list_jobs()
    assert standin._server.connections == {kept}
    parents = pool.session()
    if not (pid := os.fork()):
        os._exit(pool.session() is parents)
    assert os.waitpid(pid, 0)[1] == 0


def test_a_changed_connection_counts_from_the_next_client_on(standin, monkeypatch):
    earlier = connect("databricks_default")
    assert earlier.url == standin.url
    with StandIn() as other:
        monkeypatch.setenv(CONNECTION, other.environment()[CONNECTION])
        assert (earlier.url, connect("databricks_default").url) == (standin.url, other.url)


def test_clients_share_an_oauth_token_until_it_is_refused(standin, monkeypatch):
    def grant(url, **_):
        granted.append(url)
        token = {"access_token": standin.token, "token_type": "Bearer", "expires_in": 3600}
        return SimpleNamespace(raise_for_status=lambda: None, json=lambda: token)

    granted = []
    monkeypatch.setattr(requests, "post", grant)
    change_connection(monkeypatch, standin, login="made-up", extra={"service_principal_oauth": True})
    assert (list_jobs(), list_jobs(), len(granted)) == ({}, {}, 1)
    standin.fault(status=401)
    assert (list_jobs(), len(granted)) == ({}, 2)


def test_a_throttled_request_is_made_once(standin):
    standin.fault(status=429, retry_after=7, times=5)
    with pytest.raises(ApiError) as throttled:
        list_jobs()
    assert (throttled.value.retry_after, len(standin.requests)) == (7, 1)


def test_a_failed_request_for_an_oauth_token_keeps_its_status(standin, monkeypatch):
    # The provider would ask port 443. Under /api, the stand-in refuses all but its own token.
    token_url = f"{standin.url}/api/2.0/token"
    monkeypatch.setattr(BaseDatabricksHook, "_get_oidc_token_service_url", lambda _: token_url)
    change_connection(monkeypatch, standin, login="made-up", extra={"service_principal_oauth": True})
    with pytest.raises(ApiError) as refusal:
        list_jobs()
    assert (refusal.value.status, refusal.value.transient) == (401, False)


@pytest.mark.parametrize("name", ["_endpoint_url", "_get_aad_headers", "_get_token"])
def test_a_private_method_that_is_gone_fails_with_a_message(standin, monkeypatch, name):
    monkeypatch.delattr(BaseDatabricksHook, name)
    with pytest.raises(LakeflowError, match=rf"no {name}.*\[provider-changed\]"):
        connect("databricks_default").start_run("2.2/jobs/run-now", {"job_id": 1, "idempotency_token": "t"})
    assert standin.requests == []


@pytest.mark.parametrize("name", ["_endpoint_url", "_get_aad_headers", "_get_token"])
def test_a_private_method_with_other_arguments_fails_with_a_message(standin, monkeypatch, name):
    monkeypatch.setattr(BaseDatabricksHook, name, lambda self, one, two: None)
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
