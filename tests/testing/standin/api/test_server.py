"""The stand-in's transport and its faults."""

import json
import time

import pytest

from airflow_lakeflow.testing.standin import StandIn
from tests.support.jobs import task
from tests.support.standin import http, sdk_client

SUBMIT = "POST 2.2/jobs/runs/submit"
RUN = {"tasks": [task("a")]}


@pytest.fixture
def standin():
    with StandIn(speed=0) as running:
        yield running


def test_only_its_token_is_accepted_and_the_log_does_not_keep_it(standin):
    assert http(standin, SUBMIT, RUN, token="another")[0] == 401
    assert standin.runs() == []
    assert http(standin, SUBMIT, RUN)[0] == 200
    assert standin.host == "127.0.0.1"
    assert standin.token not in repr(standin.requests)


def test_get_arguments_may_be_in_the_query_or_the_body(standin):
    run = http(standin, SUBMIT, RUN)[1]
    assert http(standin, "GET 2.2/jobs/runs/get", run)[1] == http(standin, "GET 2.2/jobs/runs/get", **run)[1]
    assert http(standin, "GET 2.1/jobs/runs/get", run)[1]["run_id"] == run["run_id"]


@pytest.mark.parametrize("body", [b"{", b"[]", b"\xff", b"[" * 100_000], ids=range(4))
def test_a_body_that_is_no_json_object_is_refused(standin, body):
    assert http(standin, SUBMIT, body)[1]["error_code"] == "MALFORMED_REQUEST"


def test_a_503_before_acceptance_makes_no_run_and_one_after_it_does(standin):
    standin.fault("jobs/runs/submit", status=503)
    standin.fault("jobs/runs/submit", status=503, after=True)
    assert [(http(standin, SUBMIT, RUN)[0], len(standin.runs())) for _ in range(3)] == [
        *((503, 0), (503, 1), (200, 2))
    ]


def test_a_dropped_connection_loses_only_the_answer(standin):
    standin.fault(drop=True, after=True)
    with pytest.raises(ConnectionError):
        http(standin, SUBMIT, RUN)
    [request] = standin.requests
    assert (request.status, request.response) == (None, {"run_id": standin.runs()[0].run_id})


def test_a_storm_lasts_until_it_is_over(standin):
    storm = standin.fault("jobs/*", status=429, retry_after=20, seconds=600, skip=1)
    answers = [http(standin, "GET 2.2/jobs/list") for _ in range(4)]
    assert http(standin, "GET 2.0/pipelines")[0] == 200
    storm.clear()

    assert [(status, headers["Retry-After"]) for status, _, headers in answers] == [
        *((200, None), (429, "20"), (429, "20"), (429, "20"))
    ]
    assert (storm.hits, http(standin, "GET 2.2/jobs/list")[0]) == (3, 200)


def test_the_sdk_sits_out_a_short_storm(standin):
    standin.fault(status=429, retry_after=1, seconds=0.01)
    assert sdk_client(standin).current_user.me().user_name == standin.user
    assert [request.status for request in standin.requests] == [429, 200]


def test_a_seed_decides_which_requests_fail(standin):
    def pattern(seed):
        fault = standin.fault(status=500, rate=0.5, seed=seed)
        statuses = [http(standin, "GET 2.2/jobs/list")[0] for _ in range(16)]
        fault.clear()
        return statuses

    assert pattern(1) == pattern(1) != pattern(2)


def test_a_run_can_show_a_state_that_does_not_exist_and_be_late(standin):
    run = http(standin, SUBMIT, RUN)[1]
    standin.fault("jobs/runs/get", state={"life_cycle_state": "HIBERNATING"}, delay=0.2)
    began = time.monotonic()
    shown = [http(standin, "GET 2.2/jobs/runs/get", run)[1]["state"]["life_cycle_state"] for _ in range(2)]
    assert (shown, time.monotonic() - began >= 0.2) == (["HIBERNATING", "RUNNING"], True)


def test_its_clock_can_outrun_the_wall_clock():
    with StandIn(speed=1e6, seconds=3600) as standin:
        http(standin, SUBMIT, RUN)
        time.sleep(0.01)
        [work] = standin.executions()
        assert (work.state, work.end - work.start) == ("SUCCESS", pytest.approx(3600))


def test_its_environment_names_an_airflow_connection(standin):
    connection = json.loads(standin.environment("prod")["AIRFLOW_CONN_PROD"])
    assert "{schema}://{host}:{port}".format(**connection) == standin.url
